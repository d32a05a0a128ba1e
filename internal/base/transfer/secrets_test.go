package transfer

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/msg"
)

const token = "a-token-of-snipes"

func TestCredentialsStayAtHome(t *testing.T) {
	key := "-----BEGIN OPENSSH PRIVATE KEY-----\n" + strings.Repeat("A", 70) + "\n"
	sent := tree{
		".gitignore": "!.netrc\n", ".snipeignore": "!*.json\n!sub/\n!wanted/.env\n!.kube/\n!tokens.env\n!conf.yaml\n",
		".env.example": "KEY=", "wanted/.env": "A=1", ".kube/config": "k", "id_rsa.pub": "public", "tokenizer.json": "{}",
		".env_example": "KEY=", ".condarc": "channels: [https://mirror.test:8443/conda-forge]",
		"parse.py": `HEADER = "-----BEGIN RSA PRIVATE KEY-----"`, "other.yaml": "accounts:\n  a: {token: '${T}'}\n",
	}
	credentials := tree{
		".env": "A=1", ".netrc": "n", ".aws/credentials": "c", "sub/.env.local": "A=1", "sub/deploy": key, "kaggle.json": "{}",
		"sa.json": `{"private_key": "` + strings.ReplaceAll(key, "\n", `\n`) + `"}`, "old.yaml": "accounts:\n  a:\n    token: abc\n", "notes": "-> ../.git-credentials",
		".vscode/sftp.json": "{}", ".env_prod": "A=1", ".bash_history": "wandb login 123", "pip.conf": "index-url = https://me:secret@pypi.test/simple",
	}
	own := tree{"conf.yaml": "any", "tokens.env": "T=" + token, "run.ps1": "\xff\xfe" + strings.Join(strings.Split(token, ""), "\x00") + "\x00"}
	dir := filepath.Join(tree{".git-credentials": "g", "project/state/ledger.db": "l"}.Write(t, t.TempDir()), "project")
	for _, files := range []tree{sent, credentials, own} {
		files.Write(t, dir)
	}
	secrets := Secrets{Paths: []string{filepath.Join(dir, "conf.yaml"), filepath.Join(dir, "state")}, Tokens: []string{token, "public"}}
	for name, list := range map[string]func() (*Bundle, error){
		"workdir": func() (*Bundle, error) { return Workdir(dir, secrets) },
		"data":    func() (*Bundle, error) { return Data(dir, secrets) },
	} {
		bundle, err := list()
		got, err := Receive(bytes.NewReader(stream(t, bundle, err)), Landing{Dir: t.TempDir()})
		if err != nil {
			t.Fatal(err)
		}
		sent.Check(t, got.Dir)
		if !slices.Equal(bundle.Credentials, slices.Sorted(maps.Keys(credentials))) || !slices.Equal(bundle.OwnSecrets, []string{"conf.yaml", "run.ps1", "state/", "tokens.env"}) {
			t.Errorf("%s names %v and %v", name, bundle.Credentials, bundle.OwnSecrets)
		}
	}

	if _, err := Data(filepath.Join(dir, ".env"), secrets); err != nil {
		t.Errorf("a credential that is named itself: %v", err)
	}
	if _, err := Data(filepath.Join(dir, "tokens.env"), secrets); !msg.HoldsOwnSecret.Is(err) {
		t.Errorf("snipe's own token: %v", err)
	}
}

func TestAClonedDataSetGoesWithoutItsToken(t *testing.T) {
	dir := tree{
		"private/.git/config": "url = https://me:hf_secret@hub.test/datasets/set", "private/a.csv": "1",
		"public/.git/config": "url = https://hub.test/datasets/set", "token/.git/config": "url = https://ghp_0123456789abcdefghij@git.test/set",
	}.Write(t, t.TempDir())
	bundle, err := Data(dir, Secrets{})
	if err != nil || !slices.Equal(bundle.Credentials, []string{"private/.git/config", "token/.git/config"}) {
		t.Errorf("got %+v, %v", bundle, err)
	}
}
