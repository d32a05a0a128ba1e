//go:build unix

package e2e

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/storetest"
)

// documented returns the first block of that language in the page on stores.
func documented(t *testing.T, language string) string {
	t.Helper()
	page, err := os.ReadFile("../docs/reference/checkpoints.md")
	must(t, err)
	_, rest, found := strings.Cut(string(page), "```"+language+"\n")
	if !found {
		t.Fatalf("the page has no %s", language)
	}
	block, _, _ := strings.Cut(rest, "```")
	return block
}

// The suite runs with a key that has only the documented policy.
func TestStoreOnMinIO(t *testing.T) {
	t.Parallel()
	endpoint := startMinIO(t)
	issuer, err := credentials.NewSTSAssumeRole(endpoint, credentials.STSAssumeRoleOptions{
		AccessKey: "testkey", SecretKey: "testsecret123", Policy: strings.ReplaceAll(documented(t, "json"), "my-bucket", "bucket"),
	})
	must(t, err)
	key, err := issuer.GetWithContext(&credentials.CredContext{Client: &http.Client{Transport: &http.Transport{}}})
	must(t, err)
	open := func(t *testing.T, url, access, secret, token string) checkpoint.Store {
		return storetest.Open(t, checkpoint.StoreConfig{URL: url, Endpoint: endpoint, AccessKey: access, SecretKey: secret, SessionToken: token})
	}
	storetest.Run(t, storetest.Subject{Empty: func(t *testing.T) checkpoint.Store {
		return open(t, "s3://bucket/snipe/"+rand.Text(), key.AccessKeyID, key.SecretAccessKey, key.SessionToken)
	}})

	for reason, store := range map[string]checkpoint.Store{
		"Access Denied":         open(t, "s3://bucket/snipe2", key.AccessKeyID, key.SecretAccessKey, key.SessionToken),
		"signature":             open(t, "s3://bucket/snipe", "testkey", "wrong-secret", ""),
		"bucket does not exist": open(t, "s3://misspelt/snipe", "testkey", "testsecret123", ""),
	} {
		_, latestErr := checkpoint.Latest(t.Context(), store, "exp", "")
		for _, err := range []error{checkpoint.Probe(t.Context(), store), latestErr} {
			if text := fmt.Sprint(err); !strings.Contains(text, reason) || strings.Contains(text, "wrong-secret") || strings.Contains(text, key.SessionToken) {
				t.Errorf("want %q and no secret, got %v", reason, err)
			}
		}
	}
}

func TestStoreOnOpenSSH(t *testing.T) {
	t.Parallel()
	server := newOpenSSH(t, "")
	tree{"sftp-only": "#!/bin/sh\nexec " + server.sshd +
		` -o 'ForceCommand internal-sftp' -o 'DisableForwarding yes' -o 'PasswordAuthentication no' "$@"`}.Write(t, server.dir)
	server.sshd = server.dir + "/sftp-only"
	login, err := server.Boot(sandbox.MachineSpec{ID: "nas"})
	must(t, err)
	t.Cleanup(func() { server.Halt("nas") })
	address := fmt.Sprint("127.0.0.1:", login.Port)
	if !eventually(func() bool {
		socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		return err == nil && socket.Close() == nil
	}) {
		t.Fatal("sshd does not listen")
	}
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(server.dir, name))
		must(t, err)
		return string(data)
	}
	private, hostKey := read("id"), read("host_ecdsa.pub")
	storetest.Run(t, storetest.Subject{Empty: func(t *testing.T) checkpoint.Store {
		return storetest.Open(t, checkpoint.StoreConfig{URL: "sftp://root@" + address + "/~/" + rand.Text(), PrivateKey: private, HostKeys: []string{hostKey}})
	}})

	u := newUser(t)
	home := filepath.Dir(u.dir)
	tree{"config.yaml": fmt.Sprintf("stores: {nas: {url: 'sftp://root@%s/~/by-hand', ssh_key: '%s/id'}}", address, server.dir)}.Write(t, home)
	u.env = append(u.env, "SNIPE_CONFIG="+home+"/config.yaml")
	know := func(key string) {
		tree{".ssh/known_hosts": fmt.Sprintf("[127.0.0.1]:%d %s", login.Port, read(key))}.Write(t, home)
	}
	files := tree{"weights": string(storetest.Noise(1, 100_000)), "日志/log": "step 1\n"}
	save := []string{"checkpoint", "save", files.Write(t, u.dir+"/out"), "--store", "nas", "--name", "exp"}

	u.snipe(2, save...).says("key is not known")
	know("id.pub")
	u.snipe(125, save...).says("another key than the known one")
	know("host_ed25519.pub") // not the one that the server would show unasked
	u.snipe(0, save...)
	u.snipe(0, "checkpoint", "restore", "back", "--store", "nas", "--name", "exp")
	files.Check(t, u.dir+"/back")
	_, err = os.Stat(server.dir + "/nas/by-hand/exp/latest")
	must(t, err)
}
