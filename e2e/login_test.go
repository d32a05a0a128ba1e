//go:build unix

package e2e

import (
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/sandbox"
)

func TestALoginThatMissesARunsMachineIsRefused(t *testing.T) {
	u := sandboxUser(t)
	login := func(status int, args ...string) *process {
		p := u.command(append([]string{"login", "sandbox"}, args...)...)
		p.Stdin = strings.NewReader(sandbox.Token)
		must(t, p.Start())
		return p.exits(status)
	}
	u.snipe(0, "--type", "4090", "--detach", "--", "sleep", "600")
	login(0)

	another := newUser(t).withSandbox(sandbox.Options{Market: quickMarket()})
	u.editConfig(u.URL, another.URL)
	login(2).says("does not see instance", "--no-check")
	login(0, "--no-check")
}

func TestALoginNamesAMissingSecondFactor(t *testing.T) {
	u := vastUser(t)
	u.Vast.DemandSecondFactor()
	p := u.command("login", "vast")
	p.Stdin = strings.NewReader(sandbox.Token)
	must(t, p.Start())
	p.exits(2).says("two-factor authentication", "vastai tfa login")
}
