package remote

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// Prompt is something that ssh asks a person during a login.
type Prompt struct {
	Host string
	// Text is the question, after anything else that ssh has said. Most of it comes from the server.
	Text string
	// Secret is set if the answer must not be shown.
	Secret bool
}

// Person is the user, who may be there to help with a login. One serves all of a process's logins.
type Person struct {
	// Ask returns an error if nobody answers. It is nil if nobody ever will. It and Tell are called concurrently.
	Ask func(context.Context, Prompt) (string, error)
	// Tell passes on what needs no answer, such as "touch your security key".
	Tell func(*msg.Message)

	// passwords are those that were typed, so that a broken connection comes back by itself. They are never written down.
	passwords sync.Map // passwordKey → string
}

type passwordKey struct {
	destination, question string
	direct                bool
}

// topic is what a question asks for. ssh does not say, so it is told from the words.
type topic int

const (
	aboutPassword topic = iota
	aboutHostKey
	// aboutOwnKey is the passphrase or PIN of a key on this computer.
	aboutOwnKey
	// aboutOther is a one-time code, a choice among second factors, or a new password.
	aboutOther
)

var (
	// loginName is how ssh names the login in a question. The names say nothing of what is asked.
	loginName = regexp.MustCompile(`\S+@\S+`)
	ownKey    = regexp.MustCompile(`^Enter (passphrase|PIN) for `)
	hostKey   = regexp.MustCompile(`\(yes/no.*\)\? *$|^Please type 'yes'`)
	other     = regexp.MustCompile(`(?i)code|token|otp|one.time|duo|factor|[2m]fa|yubikey|\bnew\b|验证码|动态|令牌|新`)
)

func topicOf(text string) topic {
	switch {
	case ownKey.MatchString(text):
		return aboutOwnKey
	case hostKey.MatchString(text):
		return aboutHostKey
	case other.MatchString(loginName.ReplaceAllString(text, "")):
		return aboutOther
	}
	return aboutPassword
}

// prompts answers the questions of one ssh.
type prompts struct {
	*askpassPort
	ssh *sshProcess
	// life is ssh's, and kill ends it.
	life context.Context
	kill context.CancelCauseFunc
	// asked has the questions that have come before. One that comes again got a wrong answer.
	asked sync.Map
	// asking counts the questions that are with the person, and answered is set when one no longer is.
	asking   atomic.Int32
	answered atomic.Bool
}

func listenForPrompts(life context.Context, kill context.CancelCauseFunc, ssh *sshProcess) (*prompts, error) {
	port, err := openAskpassPort(life)
	if err != nil {
		return nil, err
	}
	p := &prompts{askpassPort: port, ssh: ssh, life: life, kill: kill}
	context.AfterFunc(life, p.stop)
	return p, nil
}

func (p *prompts) serve() { p.askpassPort.serve(p.answer) }

func (p *prompts) stop() { _ = p.Close() }

// unanswered returns why ssh was ended at a question, or nil.
func (p *prompts) unanswered() error {
	if why, ok := errors.AsType[*msg.Message](context.Cause(p.life)); ok {
		return why
	}
	return nil
}

// keptWaiting reports whether a person has held the login up since it was last called.
func (p *prompts) keptWaiting() bool { return p.asking.Load() > 0 || p.answered.Swap(false) }

// answer ends ssh at a question that the login cannot do without. If it were only declined,
// ssh would send an empty password, and a few of those get an account locked.
func (p *prompts) answer(q question) (answer string, answered bool) {
	server, about := p.ssh.server, topicOf(q.Text)
	var failure error
	switch {
	case q.Hint == "none":
		server.person.Tell(msg.SSHSays.With("host", server.account.Destination, "text", q.Text))
		return "", false
	case q.Hint == "confirm":
		return p.askPerson(q, false)
	case about == aboutOwnKey && server.account.Password != "": // ssh goes on to the password, which needs nobody
		return "", false
	case about == aboutOwnKey:
		return p.askPerson(q, true)
	case about == aboutHostKey:
		answer, answered = p.askPerson(q, false)
		failure = server.hostUnknown()
	case about == aboutPassword:
		answer, answered = p.password(q)
		failure = server.refused(strings.TrimSpace(q.Text))
	default:
		answer, answered = p.askPerson(q, true)
		failure = msg.SSHNeedsPerson.With("host", server.account.Destination, "question", strings.TrimSpace(q.Text))
	}
	if !answered {
		p.kill(failure)
		_ = p.ssh.cmd.Process.Kill() // before it can learn that there is no answer
	}
	return answer, answered
}

// password tries the one that was typed before, or else the account's, and then asks. A jump host is not shown the account's.
func (p *prompts) password(q question) (string, bool) {
	server := p.ssh.server
	key := passwordKey{server.account.Destination, q.Text, !server.settings.hasProxy() || q.Asker == p.ssh.cmd.Process.Pid}
	if _, again := p.asked.LoadOrStore(key, true); !again {
		if typed, found := server.person.passwords.Load(key); found {
			return typed.(string), true //nolint:forcetypeassert // stored below
		}
		if key.direct && server.account.Password != "" {
			return string(server.account.Password), true
		}
	}
	server.person.passwords.Delete(key)
	typed, answered := p.askPerson(q, true)
	if answered {
		server.person.passwords.Store(key, typed)
	}
	return typed, answered
}

func (p *prompts) askPerson(q question, secret bool) (answer string, answered bool) {
	server := p.ssh.server
	if server.person.Ask == nil {
		return "", false
	}
	p.asking.Add(1)
	defer p.asking.Add(-1)
	defer p.answered.Store(true)
	// A server's instructions, such as a list of second factors, come on standard error.
	text := strings.TrimSpace(p.ssh.stderr.take() + "\n" + q.Text)
	answer, err := server.person.Ask(p.life, Prompt{Host: server.account.Destination, Text: text, Secret: secret})
	return answer, err == nil
}
