package lab

import (
	"testing"

	"github.com/gpu-snipe/snipe/internal/base/proc"
)

func TestWhichSSHSessionsAreOthers(t *testing.T) {
	const self = 12
	own := []proc.Process{
		{PID: 5, Parent: 1, Command: "sshd: /usr/sbin/sshd -D [listener] 0 of 10-100 startups"},
		{PID: 10, Parent: 5, Command: "sshd: me [priv]"},
		{PID: 11, Parent: 10, Command: "sshd: me@notty"},
		{PID: self, Parent: 11, Command: "snipe agent rest"},
	}
	first := proc.Process{PID: 1, Command: "init"}
	for name, c := range map[string]struct {
		more []proc.Process
		want bool
	}{
		"only snipe's":        {[]proc.Process{first}, false},
		"an editor":           {[]proc.Process{first, {PID: 20, Parent: 5, Command: "sshd: me@notty"}}, true},
		"a newer OpenSSH":     {[]proc.Process{first, {PID: 20, Parent: 5, Command: "sshd-session: you@pts/3"}}, true},
		"a shared connection": {[]proc.Process{first, {PID: 20, Parent: 11, Command: "code-server"}}, true},
		"snipe's own child":   {[]proc.Process{first, {PID: 20, Parent: self, Command: "snipe agent nvml"}}, false},
		"hidden processes":    {nil, true},
	} {
		if got := othersConnected(append(c.more, own...), self); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
