package login

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/base/statefile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Bot is a chat bot that was made by scanning a code. Owner is the id of the person who scanned it.
type Bot struct {
	Kind   string `json:"kind"`
	URL    string `json:"url"`
	Secret string `json:"secret"`
	Owner  string `json:"owner"`
}

// Bots are those of one state folder, in a private file.
type Bots struct{ Path string }

type botsFile struct {
	Version int            `json:"version"`
	Bots    map[string]Bot `json:"bots"`
}

// BotsIn returns a state folder's bots.
func BotsIn(stateDir string) Bots { return Bots{filepath.Join(stateDir, "bots.json")} }

// All returns them by the names of their channels.
func (b Bots) All() (map[string]Bot, error) {
	saved := botsFile{Bots: map[string]Bot{}}
	if err := statefile.Read(b.Path, format, &saved); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, msg.BadFile.With("file", b.Path, "detail", err)
	}
	return saved.Bots, nil
}

// Put keeps a bot. The zero one removes that of the name.
func (b Bots) Put(name string, bot Bot) error {
	all, err := b.All()
	if err != nil {
		return err
	}
	if all[name] = bot; bot == (Bot{}) {
		delete(all, name)
	}
	return statefile.Write(b.Path, botsFile{format, all})
}
