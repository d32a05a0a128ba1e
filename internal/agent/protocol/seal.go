package protocol

import (
	"crypto/rand"
	"encoding/json"
	"errors"

	"golang.org/x/crypto/nacl/secretbox"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/chat"
)

// A machine that may wake needs its secrets again after a power cut, and once it is off nobody can delete them there.
// So its disk has them only encrypted. A woken agent gets the key from the controller, or from the store through
// a presigned URL. The controller deletes both copies when the attempt is over.

// KeySize is the length of Spec.Key.
const KeySize = 32

const nonceSize = 24

// Sealed is what stays on the disk of a spec's secrets.
type Sealed struct {
	// Box is a nonce, and then the secrets in a NaCl secret box.
	Box []byte `json:"box"`
	// Needed is set if the job cannot run without them. It can without the chat.
	Needed bool `json:"needed,omitempty"`
	// KeyURL gives the key for as long as the store has it.
	KeyURL string `json:"key_url,omitempty"`
}

type secrets struct {
	Env      []string                `json:"env,omitempty"`
	Channels []chat.Channel          `json:"channels,omitempty"`
	Store    *checkpoint.StoreConfig `json:"store,omitempty"`
}

// WithSecretsSealed returns the spec with its secrets encrypted, and without its key.
func (s Spec) WithSecretsSealed() Spec {
	plain, _ := json.Marshal(secrets{s.Env, s.Channels, s.Store}) // it came from JSON
	var key [KeySize]byte
	var nonce [nonceSize]byte
	copy(key[:], s.Key)
	_, _ = rand.Read(nonce[:]) // it never fails
	s.Sealed = &Sealed{Box: secretbox.Seal(nonce[:], plain, &nonce, &key), Needed: len(s.Env) > 0 || s.Store != nil}
	s.Env, s.Channels, s.Store, s.Key = nil, nil, nil, nil
	return s
}

// Unseal gives the spec its secrets and its key back.
func (s *Spec) Unseal(key []byte) error {
	box := s.Sealed.Box
	if len(key) != KeySize || len(box) < nonceSize {
		return errWrongKey
	}
	plain, ok := secretbox.Open(nil, box[nonceSize:], (*[nonceSize]byte)(box), (*[KeySize]byte)(key))
	if !ok {
		return errWrongKey
	}
	var opened secrets
	if err := json.Unmarshal(plain, &opened); err != nil {
		return err
	}
	s.Env, s.Channels, s.Store, s.Key = opened.Env, opened.Channels, opened.Store, key
	return nil
}

// Locked reports whether the spec has secrets that have not been decrypted.
func (s *Spec) Locked() bool { return s.Sealed != nil && s.Key == nil }

var errWrongKey = errors.New("the key does not fit the spec")
