package login

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/gpu-snipe/snipe/internal/msg"
)

func TestHoweverItWasPasted(t *testing.T) {
	const want = "eyJa.b-c_d.e=="
	for _, pasted := range []string{
		want, `"` + want + `"`, "'" + want + "'\r\n", "“" + want + "”", "Bearer " + want, `"bearer ` + want + `",`, "Authorization: Bearer " + want,
		"eyJa.b-\r\n  c_d.e==", "\x1b[200~" + want + "\x1b[201~", "\ufeff" + want + "\u200b\u3000", `export AUTODL_TOKEN="` + want + `"`,
	} {
		if got, ok := Clean(pasted); got != want || !ok {
			t.Errorf("%q became %q", pasted, got)
		}
	}
	for _, pasted := range []string{"", ` "" `, "undefined", "eyJa…e", "令牌", "a\x00b"} {
		if _, ok := Clean(pasted); ok {
			t.Errorf("%q passed for a token", pasted)
		}
	}
}

type fakeKeyring map[string]string

func (k fakeKeyring) Set(item, secret string) error { k[item] = secret; return nil }
func (k fakeKeyring) Delete(item string) error      { delete(k, item); return nil }

func (k fakeKeyring) Get(item string) (string, error) {
	if secret, ok := k[item]; ok {
		return secret, nil
	}
	return "", errors.New("locked")
}

func TestATokenIsInOnePlaceAtATime(t *testing.T) {
	ring := fakeKeyring{}
	store := Store{Path: filepath.Join(t.TempDir(), "new", "logins.json"), Keyring: ring}
	for _, inKeyring := range []bool{false, true, true, false, true} {
		err := store.Save("mine", Login{Provider: "autodl", Token: "the-secret"}, inKeyring)
		logins, readErr := store.All()
		token, tokenErr := store.Token("mine", logins["mine"])
		data, _ := os.ReadFile(store.Path)
		if err := errors.Join(err, readErr, tokenErr); err != nil || token != "the-secret" {
			t.Fatal(token, err)
		}
		if strings.Contains(string(data), token) == inKeyring || len(ring) > 1 || len(ring) == 1 != inKeyring {
			t.Errorf("in the keyring: %v; it has %v, and the file %s", inKeyring, ring, data)
		}
	}
	if info, err := os.Stat(store.Path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Error(info, err)
	}
	before, _ := store.All()
	err := store.Remove("mine")
	if after, _ := store.All(); err != nil || len(after)+len(ring) != 0 {
		t.Error(after, ring, err)
	}
	if _, err := store.Token("mine", before["mine"]); !msg.KeyringUnusable.Is(err) {
		t.Error(err)
	}
}

func TestAStrangeFileIsNeitherQuotedNorReplaced(t *testing.T) {
	store := Store{Path: filepath.Join(t.TempDir(), "logins.json")}
	for text, want := range map[string]*msg.Template{`{"version": 2}`: msg.NewerStateFile, `{"logins": the-secret`: msg.LoginsUnusable} {
		if err := os.WriteFile(store.Path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := store.Save("mine", Login{}, false); !want.Is(err) || strings.Contains(err.Error(), "the-secret") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestAKeyringThatHangsIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dialog := make(chan string)
		defer close(dialog)
		if _, err := within(keyringTimeout, func() (string, error) { return <-dialog, nil }); err == nil {
			t.Error("no error")
		}
	})
}
