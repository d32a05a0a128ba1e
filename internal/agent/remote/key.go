package remote

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/gofrs/flock"
	"golang.org/x/crypto/ssh"

	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/base/home"
)

// LoadKey reads a private key file.
func LoadKey(path string) (ssh.Signer, error) {
	data, err := os.ReadFile(home.Expand(path))
	if err != nil {
		return nil, err
	}
	return ssh.ParsePrivateKey(data)
}

// OwnKey reads the key at path, and first makes one if there is none.
func OwnKey(path string) (ssh.Signer, error) {
	// Of two processes that each made one, the first would lose its machine.
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	if key, err := LoadKey(path); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, "snipe")
	if err != nil {
		return nil, err
	}
	if err := atomicfile.WriteSynced(path, pem.EncodeToMemory(block)); err != nil {
		return nil, err
	}
	return LoadKey(path)
}

// PublicKey writes a key as authorized_keys has it.
func PublicKey(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}
