package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Account is the user's own login on a shared server or a cluster.
type Account struct {
	// Destination is [user@]host[:port], where host may be an alias.
	Destination string
	// KeyFile and Password, both optional, are tried besides all that ssh knows.
	KeyFile  string
	Password provider.Secret
}

// Server is a machine that is reached by running ssh.
type Server struct {
	account  Account
	person   *Person
	settings settings
	// options are for every ssh that is run.
	options []string
	// life ends when the server is closed.
	life   context.Context
	hangUp context.CancelFunc
}

// OpenServer asks ssh how it would reach the account. It logs in only when a command is run.
func OpenServer(ctx context.Context, account Account, person *Person) (*Server, error) {
	settings, err := readSettings(ctx, "ssh", account.Destination)
	if err != nil {
		return nil, err
	}
	s := &Server{account: account, person: person, settings: settings}
	s.options = append(settings.sharing(), settings.forCommands()...)
	if account.KeyFile != "" {
		s.options = append(s.options, settings.withKey(account.KeyFile)...)
	}
	if account.Password != "" {
		s.options = append(s.options, "-oBatchMode=no")
	}
	s.life, s.hangUp = context.WithCancel(context.WithoutCancel(ctx))
	return s, nil
}

// Close implements [Host]. A shared connection stays open for the next command.
func (s *Server) Close() error {
	s.hangUp()
	return nil
}

// preamble is empty: nothing is changed in the user's own account.
func (*Server) preamble() string { return "" }

// sshProcess is a running ssh.
type sshProcess struct {
	server  *Server
	cmd     *exec.Cmd
	prompts *prompts
	stderr  errorOutput
}

// sshFailed is the exit status of an ssh that could not run its command to the end.
const sshFailed = 255

// prepare returns an ssh that is ready to be started. terminalFlag is -t or -T.
func (s *Server) prepare(terminalFlag, command string) (*sshProcess, error) {
	life, kill := context.WithCancelCause(s.life)
	p := &sshProcess{server: s}
	var err error
	p.prompts, err = listenForPrompts(life, kill, p)
	if err != nil {
		return nil, err
	}
	port, host := destinationArgs(s.account.Destination)
	p.cmd = exec.CommandContext(life, "ssh", slices.Concat(s.options, port, []string{terminalFlag, "--", host, command})...)
	// A proxy or a shared connection may keep ssh's pipes open after it has ended.
	p.cmd.Env, p.cmd.WaitDelay = append(os.Environ(), p.prompts.env...), time.Second
	return p, nil
}

func (p *sshProcess) start() error {
	if err := p.cmd.Start(); err != nil {
		return broken(err)
	}
	go p.prompts.serve()
	return nil
}

type serverSession struct {
	*sshProcess
	io.Reader
	io.Writer
	ended chan error
}

func (s *Server) start(command string) (session, error) {
	p, err := s.prepare("-T", command)
	if err != nil {
		return nil, err
	}
	// Unlike the command's own pipe, this one can still be read once ssh has ended.
	stdout, sshStdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer sshStdout.Close()
	context.AfterFunc(s.life, func() { _ = stdout.Close() })
	stdin, err := p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	// In a session of its own ssh has no terminal to ask on, and Ctrl-C leaves snipe its connection for stopping the job.
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = sshStdout, &p.stderr, proc.NewSession()
	if err := p.start(); err != nil {
		return nil, err
	}
	started := serverSession{p, stdout, stdin, make(chan error, 1)}
	go func() { started.ended <- p.cmd.Wait() }()
	return started, nil
}

func (s serverSession) wait() error {
	err := <-s.ended
	status, said := s.cmd.ProcessState.ExitCode(), s.stderr.take()
	switch {
	case s.prompts.unanswered() != nil:
		return s.prompts.unanswered()
	case status == sshFailed:
		return s.server.explain(said)
	case status >= 0 && status < firstSignalStatus:
		return &exit{status, said}
	}
	return broken(err)
}

// stalled is no permanent failure, because a network that is down looks the same as start-up files that hang.
func (s serverSession) stalled() error {
	if s.prompts.keptWaiting() {
		return nil
	}
	const stall = "no command began within %v: the connection has stalled, or the login's start-up files hang"
	return errors.New(strings.TrimSpace(fmt.Sprintf(stall+"\n%s", startTime, s.stderr.take())))
}

func (s serverSession) begun() { s.prompts.stop() }

var (
	keyChanged   = regexp.MustCompile(`REMOTE HOST IDENTIFICATION HAS CHANGED|REVOKED HOST KEY`)
	offendingKey = regexp.MustCompile(`Offending .*key (?:for IP )?in (.+)`)
	loginRefused = regexp.MustCompile(`Permission denied \(|Too many authentication failures`)
)

// explain reads what a failed ssh has said. ssh is not translated. Only a failure that a new try cannot mend gets a message.
func (s *Server) explain(said string) error {
	host, lines := s.account.Destination, strings.Split(said, "\n")
	gist := fmt.Sprintf("%.500s", strings.Join(lines[max(len(lines)-4, 0):], " "))
	keyRefused := strings.Contains(said, "Host key verification failed")
	switch {
	case keyRefused && keyChanged.MatchString(said):
		file := "known_hosts"
		if found := offendingKey.FindStringSubmatch(said); found != nil {
			file = found[1]
		}
		return msg.SSHKeyMismatch.With("host", host, "file", file)
	case keyRefused:
		return s.hostUnknown()
	case loginRefused.MatchString(said):
		return s.refused(gist)
	}
	return errors.New(cmp.Or(gist, "ssh has lost the connection"))
}

func (s *Server) hostUnknown() error {
	return msg.SSHHostUnknown.With("host", s.account.Destination, "command", CommandLineFor(s.account.Destination))
}

func (s *Server) refused(detail string) error {
	return msg.SSHLoginRefused.With("host", s.account.Destination, "user", s.settings.get("user"), "detail", detail)
}

// Interact implements [Host]. If the login fails, ssh itself says why, and the status is 255.
func (s *Server) Interact(ctx context.Context, line string, stdin, stdout *os.File, stderr io.Writer) (int, error) {
	defer context.AfterFunc(ctx, s.hangUp)()
	terminalFlag := "-T"
	if term.IsTerminal(int(stdin.Fd())) && term.IsTerminal(int(stdout.Fd())) {
		terminalFlag = "-t"
	}
	p, err := s.prepare(terminalFlag, shell.ForAnyShell(line))
	if err != nil {
		return 0, err
	}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, stdout, stderr
	if err := p.start(); err != nil {
		return 0, err
	}
	_ = p.cmd.Wait() // the exit status says it all
	return proc.ExitStatus(p.cmd.ProcessState), p.prompts.unanswered()
}
