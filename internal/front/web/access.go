package web

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/base/statefile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Access is how to reach the page. It is kept in a private file beside the ledger, so that a bookmark outlives a restart.
type Access struct {
	// Origin is the scheme, host and port of the latest server.
	Origin string `json:"origin"`
	Token  string `json:"token"`
}

// URL opens the page. It is a secret.
func (a Access) URL() string { return a.Origin + "/?token=" + a.Token }

const accessFormat = 1

type accessFile struct {
	Version int `json:"version"`
	Access
}

func accessPath(home string) string { return filepath.Join(home, "page.json") }

// LoadAccess returns how the latest server for the ledger in that folder is reached.
func LoadAccess(home string) (Access, error) {
	var file accessFile
	switch err := statefile.Read(accessPath(home), accessFormat, &file); {
	case errors.Is(err, fs.ErrNotExist):
		return Access{}, msg.PageNeverServed.With()
	case msg.NewerStateFile.Is(err):
		return Access{}, err
	case err != nil:
		return Access{}, msg.PageFileUnusable.With("path", accessPath(home), "detail", err)
	}
	return file.Access, nil
}

// grantAccess notes the origin, with the token that there was or a new one.
func grantAccess(home, origin string) (Access, error) {
	before, err := LoadAccess(home)
	if err != nil && !msg.PageNeverServed.Is(err) {
		return Access{}, err
	}
	access := Access{origin, cmp.Or(before.Token, rand.Text())}
	if err := statefile.Write(accessPath(home), accessFile{accessFormat, access}); err != nil {
		return Access{}, msg.PageFileUnusable.With("path", accessPath(home), "detail", err)
	}
	return access, nil
}
