package protocol

import (
	"crypto/rand"
	"encoding/json"
	"errors"

	"golang.org/x/crypto/nacl/secretbox"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/chat"
)

// Once a rented machine is off, nobody can delete what is on its disk. So that has a job's secrets only encrypted,
// and the key is in the memory of the guard and the runner. After a power cut, a runner gets the key from the controller,
// or from the store through a presigned URL. The controller deletes both copies when the attempt is over.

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

// NewKey returns a random key.
func NewKey() []byte {
	key := make([]byte, KeySize)
	_, _ = rand.Read(key) // it never fails
	return key
}

// Seal encrypts plain data.
func Seal(key []byte, value any) []byte {
	plain, _ := json.Marshal(value) // plain data always can be
	var secret [KeySize]byte
	var nonce [nonceSize]byte
	copy(secret[:], key)
	_, _ = rand.Read(nonce[:]) // it never fails
	return secretbox.Seal(nonce[:], plain, &nonce, &secret)
}

// Unseal decrypts what [Seal] has returned.
func Unseal(key, box []byte, value any) error {
	if len(key) != KeySize || len(box) < nonceSize {
		return errWrongKey
	}
	plain, ok := secretbox.Open(nil, box[nonceSize:], (*[nonceSize]byte)(box), (*[KeySize]byte)(key))
	if !ok {
		return errWrongKey
	}
	return json.Unmarshal(plain, value)
}

// ForDisk returns a rental's spec as it is stored: with its secrets encrypted by that key, and without the guard's part.
func (s Spec) ForDisk(key []byte) Spec {
	s.Sealed = &Sealed{Box: Seal(key, secrets{s.Env, s.Channels, s.Store}), Needed: len(s.Env) > 0 || s.Store != nil}
	s.Env, s.Channels, s.Store, s.Key = nil, nil, nil, nil
	if s.Recall != nil {
		s.MarketKeyEnv = s.Recall.KeyEnv
	}
	s.Stoppable, s.Wakes, s.Power = s.CanStop(), s.BootScript != "", Power{}
	return s
}

// Unseal gives the spec its secrets and its key back.
func (s *Spec) Unseal(key []byte) error {
	if s.Sealed == nil {
		return errWrongKey
	}
	var opened secrets
	if err := Unseal(key, s.Sealed.Box, &opened); err != nil {
		return err
	}
	s.Env, s.Channels, s.Store, s.Key = opened.Env, opened.Channels, opened.Store, key
	return nil
}

// Locked reports whether the spec has secrets that have not been decrypted.
func (s *Spec) Locked() bool { return s.Sealed != nil && s.Key == nil }

var errWrongKey = errors.New("the key does not fit the spec")
