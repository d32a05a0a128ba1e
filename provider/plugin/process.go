package plugin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/provider"
)

const longestReply = 8 << 20

// inherited are the only variables that a plug-in gets, in either case: any other may hold another account's token.
var inherited = []string{
	"PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE", "LC_MESSAGES",
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR",
	"SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERNAME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "PROGRAMDATA",
}

// Executable launches the program at an absolute path, in its own folder. Nothing that it starts outlives the call, or this process:
// what is left behind could still place an order after that has been found not to exist.
func Executable(path string) Launcher {
	return func(ctx context.Context, stdin []byte) ([]byte, []byte, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stdout, stderr := &firstBytes{full: cancel}, &lastBytes{}
		cmd := exec.CommandContext(ctx, path)
		cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = filepath.Dir(path), bytes.NewReader(stdin), stdout, stderr, time.Second
		cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
			name, _, _ := strings.Cut(entry, "=")
			return !slices.Contains(inherited, strings.ToUpper(name))
		})
		end, err := startTree(cmd)
		if err != nil {
			return nil, nil, provider.Errorf(provider.ErrUnavailable, "it cannot be started: %v", err)
		}
		defer end()
		switch err = cmd.Wait(); {
		case len(stdout.data) > longestReply:
			err = fmt.Errorf("it printed more than %d MiB", longestReply>>20)
		case errors.Is(err, exec.ErrWaitDelay): // it ended well, and a child still holds its output
			err = nil
		}
		return stdout.data, stderr.data, cmp.Or(err, ctx.Err()) // a script may end well because its children were killed
	}
}

// firstBytes keeps a little more than longestReply.
type firstBytes struct {
	data []byte
	full func()
}

func (b *firstBytes) Write(p []byte) (int, error) {
	b.data = append(b.data, p...)
	if len(b.data) > longestReply {
		b.full()
		return len(p), bytes.ErrTooLarge
	}
	return len(p), nil
}

// lastBytes keeps as much as is quoted.
type lastBytes struct{ data []byte }

func (b *lastBytes) Write(p []byte) (int, error) {
	b.data = append(b.data, p...)
	b.data = b.data[max(len(b.data)-quotedBytes, 0):]
	return len(p), nil
}
