package osservice

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// reachSystemd asks the user's own systemd. The library would only look for the machine's, and it drops what systemctl says.
func reachSystemd(ctx context.Context) error {
	if said, err := ask(ctx, "systemctl", "--user", "show", "--property=Version"); err != nil {
		if said == "" {
			said = err.Error()
		}
		return msg.ServiceNoSystemd.With("detail", strings.TrimSuffix(said, "."))
	}
	return nil
}

// active tells a unit that runs from one that waits to be restarted, which the library does not.
func active(ctx context.Context) bool {
	said, _ := ask(ctx, "systemctl", "--user", "is-active", name+".service") // the command fails for any state but active
	return said == "active"
}

// lingers reports whether the user's systemd starts with the machine, and goes on after a logout.
func lingers(ctx context.Context) bool {
	said, err := ask(ctx, "loginctl", "show-user", strconv.Itoa(os.Getuid()), "--property=Linger")
	return err == nil && said == "Linger=yes"
}

func linger(ctx context.Context) {
	if !lingers(ctx) {
		_, _ = ask(ctx, "loginctl", "--no-ask-password", "enable-linger", strconv.Itoa(os.Getuid())) // the status shows a refusal
	}
}

func ask(ctx context.Context, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	said, err := exec.CommandContext(ctx, program, args...).CombinedOutput()
	return strings.Join(strings.Fields(string(said)), " "), err
}
