package lambda

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

type sshKey struct {
	Name      string `json:"name"`
	PublicKey string `json:"public_key"`
}

func (k *sshKey) whole() bool { return k.Name != "" }

type sshKeys []sshKey

func (k *sshKeys) whole() bool { return *k != nil }

// register returns the name under which the account has a key, and adds it first if need be.
// The name comes from the key, so that two computers on one account do not take each other's.
func (a *account) register(ctx context.Context, publicKey string) (string, error) {
	pages, err := getPages[sshKeys](ctx, a, "ssh-keys")
	if err != nil {
		return "", err
	}
	publicKey = withoutComment(publicKey)
	for _, key := range slices.Concat(pages...) {
		if withoutComment(key.PublicKey) == publicKey {
			return key.Name, nil
		}
	}
	sum := sha256.Sum256([]byte(publicKey))
	var added sshKey
	// It counts as a read: trying again does no harm, since that begins with the list.
	err = a.call(ctx, wire.Reads, http.MethodPost, "ssh-keys", sshKey{fmt.Sprintf("snipe-%x", sum[:6]), publicKey}, &added)
	return added.Name, err
}

func withoutComment(publicKey string) string {
	fields := strings.Fields(publicKey)
	return strings.Join(fields[:min(len(fields), 2)], " ")
}
