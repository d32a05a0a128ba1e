package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"golang.org/x/crypto/nacl/secretbox"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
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

// sealed returns the spec with its secrets encrypted, and without its key.
func (s Spec) sealed() Spec {
	plain, _ := json.Marshal(secrets{s.Env, s.Channels, s.Store}) // it came from JSON
	var key [KeySize]byte
	var nonce [nonceSize]byte
	copy(key[:], s.Key)
	_, _ = rand.Read(nonce[:]) // it never fails
	s.Sealed = &Sealed{Box: secretbox.Seal(nonce[:], plain, &nonce, &key), Needed: len(s.Env) > 0 || s.Store != nil}
	s.Env, s.Channels, s.Store, s.Key = nil, nil, nil, nil
	return s
}

// unseal gives the spec its secrets and its key back.
func (s *Spec) unseal(key []byte) error {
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

// locked reports whether the spec has secrets that have not been decrypted.
func (s *Spec) locked() bool { return s.Sealed != nil && s.Key == nil }

var (
	errWrongKey   = errors.New("the key does not fit the spec")
	errKeyRevoked = errors.New("the store no longer has the key")
)

// takeKey unseals the spec with the key that the controller has left in the folder, and deletes that.
func (a *agent) takeKey() error {
	key, err := os.ReadFile(a.folder.key())
	if err != nil {
		return err
	}
	return errors.Join(a.spec.unseal(key), os.Remove(a.folder.key()))
}

// fetchKey unseals the spec with the key in the store.
func (a *agent) fetchKey(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, noteTime)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.spec.Sealed.KeyURL, nil)
	if err != nil {
		return err
	}
	reply, err := cmp.Or(a.Transport, http.DefaultTransport).RoundTrip(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	switch reply.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound:
		return errKeyRevoked
	default:
		return fmt.Errorf("the store answered HTTP %d", reply.StatusCode)
	}
	key, err := io.ReadAll(io.LimitReader(reply.Body, KeySize))
	if err != nil {
		return err
	}
	return a.spec.unseal(key)
}

// depositKey puts the key in the store, and keeps a fresh URL for it on the disk. It is tried again at each sign of life.
func (a *agent) depositKey(ctx context.Context, notes *Notes) {
	const renewEvery = 24 * time.Hour
	presigner, ok := a.store.(checkpoint.Presigner)
	if !ok || a.spec.Key == nil || a.Now().Sub(a.keyDeposited) < renewEvery {
		return
	}
	// The key goes in only once, so that one which the controller has deleted stays deleted.
	if a.keyDeposited.IsZero() && a.spec.Sealed.KeyURL == "" && notes.putBytes(ctx, keyNote, a.spec.Key) != nil {
		return
	}
	a.keyDeposited = a.Now()
	address, err := presigner.PresignGet(ctx, notes.key(keyNote), checkpoint.LongestPresign)
	if err != nil {
		return
	}
	a.specFile.Lock()
	defer a.specFile.Unlock()
	if onDisk, err := a.folder.readSpec(); err == nil && onDisk.Sealed != nil { // else the job is over
		onDisk.Sealed.KeyURL = address
		_ = a.folder.writeSpec(onDisk) // then the URL before it stands, or the controller has to give the key
	}
}

// needsKey reports whether the agent of this boot is waiting for its key, or is about to.
func (h helper) needsKey() bool {
	spec, err := h.folder.readSpec()
	return err == nil && spec.Sealed != nil && (h.folder.asleep(h.Boot) || exists(h.folder.wantsKey()))
}

func (h helper) giveKey() error {
	key, err := io.ReadAll(h.stdin)
	if err != nil || !h.needsKey() {
		return err
	}
	return atomicfile.Write(h.folder.key(), key)
}
