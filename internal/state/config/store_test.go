package config_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
	"github.com/gpu-snipe/snipe/provider"
)

func storeKeyPair(t *testing.T) (public, private string) {
	t.Helper()
	_, key, _ := ed25519.GenerateKey(nil)
	block, blockErr := ssh.MarshalPrivateKey(key, "")
	signer, err := ssh.NewSignerFromKey(key)
	if blockErr != nil || err != nil {
		t.Fatal(blockErr, err)
	}
	return string(ssh.MarshalAuthorizedKey(signer.PublicKey())), string(pem.EncodeToMemory(block))
}

func TestStoreEntries(t *testing.T) {
	host, private := storeKeyPair(t)
	other, _ := storeKeyPair(t)
	env := map[string]string{"SECRET": "hunter2", "KEY": private, "HOST": host, "AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "hunter2", "AWS_DEFAULT_REGION": "r"}
	const byPassword = "{url: 'sftp://me@nas.test/d', password: '${SECRET}'}"
	for name, c := range map[string]struct {
		ref, entry, knownHosts, refusal string
		want                            checkpoint.StoreConfig
	}{
		"a bare URL":                {ref: "s3://b/p", want: checkpoint.StoreConfig{URL: "s3://b/p", Region: "r", AccessKey: "id", SecretKey: "hunter2"}},
		"a folder takes no AWS key": {ref: "file:///d", want: checkpoint.StoreConfig{URL: "file:///d"}},
		"bandwidth":                 {entry: "{url: 'file:///d', bandwidth: 8Mbit}", want: checkpoint.StoreConfig{URL: "file:///d", Bandwidth: 1e6}},
		"a key file and a host key": {
			entry: "{url: 'sftp://me@nas.test/d', ssh_key: ~/id, host_key: '${HOST}'}",
			want:  checkpoint.StoreConfig{URL: "sftp://me@nas.test/d", PrivateKey: private, HostKeys: []string{host}},
		},
		"a hashed name, among other lines": {
			entry: byPassword, knownHosts: "half a-line\n[nas.test]:2222 " + other + knownhosts.HashHostname("nas.test") + " " + host,
			want: checkpoint.StoreConfig{URL: "sftp://me@nas.test/d", Password: "hunter2", HostKeys: []string{host}},
		},
		"no known_hosts":         {entry: byPassword, refusal: "key is not known"},
		"a revoked key":          {entry: byPassword, knownHosts: "nas.test " + host + "@revoked * " + host, refusal: "key is not known"},
		"a key for its path":     {entry: "{url: 'sftp://me@nas.test/d', ssh_key: '${KEY}'}", refusal: "ssh_key"},
		"a password for a path":  {entry: "{url: 'sftp://me@nas.test/d', ssh_key: '${SECRET}'}", refusal: "ssh_key"},
		"a password in the URL":  {ref: "sftp://me:hunter2@nas.test/d", refusal: "no password in it"},
		"a bandwidth of nothing": {entry: "{url: 'file:///d', bandwidth: 0M}", refusal: "bandwidth"},
	} {
		t.Run(name, func(t *testing.T) {
			files := testfiles.Tree{"config.yaml": "stores: {}", "id": private}
			if c.entry != "" {
				files["config.yaml"], c.ref = "stores: {s: "+c.entry+"}", "s"
			}
			if c.knownHosts != "" {
				files[".ssh/known_hosts"] = c.knownHosts
			}
			home := files.Write(t, t.TempDir())
			t.Setenv("HOME", home)
			t.Setenv("USERPROFILE", home)
			loaded, err := config.Load(home+"/config.yaml", false, provider.Registry{}, func(name string) string { return env[name] })
			if err != nil {
				t.Fatal(err)
			}
			got, err := loaded.Store(c.ref)
			if c.refusal == "" {
				if diff := cmp.Diff(c.want, got); diff != "" || err != nil {
					t.Errorf("%v (-want +got):\n%s", err, diff)
				}
			} else if err == nil || !strings.Contains(err.Error(), c.refusal) || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "PRIVATE KEY") {
				t.Errorf("want %q and no secret, got %v", c.refusal, err)
			}
		})
	}
}
