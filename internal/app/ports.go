package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/agent/tunnel"
	"github.com/gpu-snipe/snipe/internal/agent/webapp"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// OpenRequest asks for a server on a machine to be reachable from this computer.
type OpenRequest struct {
	Machine string
	// What is jupyter, tensorboard or a port of the machine.
	What string
	// Port is the one on this computer. It is 0 for the usual one, or any if that is taken.
	Port int
	// LogDir is for TensorBoard.
	LogDir string
	// Ready is given the address, which may have a token.
	Ready func(url string)
}

// usualPorts are the servers that snipe can start, and where people expect them.
var usualPorts = map[webapp.Name]int{webapp.Jupyter: 8888, webapp.TensorBoard: 6006}

// farEnd is what a port is forwarded to.
type farEnd interface {
	usualPort() int
	// await returns the server once it can be used.
	await(context.Context, *usedMachine, agent.Client) (webapp.Server, error)
}

// ownPort is a server that the user looks after.
type ownPort int

func (p ownPort) usualPort() int { return int(p) }

func (p ownPort) await(context.Context, *usedMachine, agent.Client) (webapp.Server, error) {
	return webapp.Server{Port: int(p)}, nil
}

// startedApp is a server that snipe starts if need be.
type startedApp struct {
	name   webapp.Name
	logDir string
}

func (s startedApp) usualPort() int { return usualPorts[s.name] }

func (s startedApp) await(ctx context.Context, m *usedMachine, client agent.Client) (webapp.Server, error) {
	return client.StartApp(ctx, webapp.Request{
		App: s.name, Dir: m.Dir, LogDir: s.logDir, Setup: m.Job.Setup, Env: m.jobEnv(), Mainland: m.Job.Mainland, Rented: m.SharedAccount == nil,
	})
}

// jobEnv returns the variables that the machine's jobs get. One that is passed by name, and not set here, is left out.
func (m *usedMachine) jobEnv() (env []string) {
	if len(m.Job.Env) > 0 || m.definition == nil {
		return m.Job.Env
	}
	for _, flag := range m.definition.Flags {
		switch value := m.app.options.Getenv(flag.Text); {
		case flag.Name != "env":
		case strings.Contains(flag.Text, "="):
			env = append(env, flag.Text)
		case value != "":
			env = append(env, flag.Text+"="+value)
		}
	}
	return env
}

func (r OpenRequest) farEnd() (farEnd, error) {
	name := webapp.Name(r.What)
	port, isPort := tunnel.ParsePort(r.What)
	switch {
	case !isPort && usualPorts[name] == 0:
		return nil, msg.UnknownApp.With("value", r.What)
	case r.LogDir != "" && name != webapp.TensorBoard:
		return nil, msg.FlagsClash.With("a", "--logdir", "b", r.What)
	case isPort:
		return ownPort(port), nil
	}
	return startedApp{name, r.LogDir}, nil
}

// Open forwards a port until the context ends or the machine goes off.
func (a *App) Open(ctx context.Context, request OpenRequest) error {
	far, err := request.farEnd()
	if err != nil {
		return err
	}
	m, err := a.findMachine(request.Machine)
	if err != nil {
		return err
	}
	port, err := tunnel.Listen(ctx, cmp.Or(request.Port, far.usualPort()))
	if err != nil && request.Port == 0 {
		port, err = tunnel.Listen(ctx, 0)
	}
	if err != nil {
		return err
	}
	defer port.Close()

	a.options.Say(msg.Opening.With("what", request.What, "name", m.name))
	var server webapp.Server
	t := m.tunnel([]net.Listener{port}, func(ctx context.Context, client agent.Client) (_ []string, err error) {
		server, err = far.await(ctx, m, client)
		return []string{fmt.Sprint("localhost:", server.Port)}, err
	})
	first, err := t.Connect(ctx)
	if err != nil {
		return err
	}
	url := "http://" + port.Addr().String() + "/"
	if server.Token != "" {
		url += "?token=" + server.Token
	}
	go request.Ready(url) // a browser may not return before it has been served
	if _, started := far.(startedApp); started {
		defer func() {
			if ctx.Err() != nil {
				a.options.Say(msg.AppGoesOn.With("app", request.What, "name", m.name))
			}
		}()
	}
	return t.Run(ctx, first)
}

// StopApp ends a server that [App.Open] has started.
func (a *App) StopApp(ctx context.Context, machine, app string) error {
	if usualPorts[webapp.Name(app)] == 0 {
		return msg.FlagsClash.With("a", "--stop", "b", app)
	}
	m, err := a.findMachine(machine)
	if err != nil {
		return err
	}
	client, err := m.connect(ctx, remote.Link)
	if err != nil {
		return err
	}
	defer client.Link.Close()
	switch stopped, err := client.StopApp(ctx, webapp.Request{App: webapp.Name(app), Dir: m.Dir}); {
	case err != nil:
		return explainDial(m.Instance, err)
	case stopped:
		a.options.Say(msg.AppStopped.With("app", app, "name", m.name))
	default:
		a.options.Say(msg.AppNotRunning.With("app", app, "name", m.name))
	}
	return nil
}

// tunnel returns one whose ports lead where addresses says, on each new connection.
func (m *usedMachine) tunnel(ports []net.Listener, addresses func(context.Context, agent.Client) ([]string, error)) tunnel.Tunnel {
	connect := func(ctx context.Context) (session tunnel.Session, err error) {
		if err := m.locate(); err != nil {
			return session, err
		}
		if session.Client, err = m.connect(ctx, remote.Tunnel); err != nil {
			return session, err
		}
		if session.Addresses, err = addresses(ctx, session.Client); err != nil {
			_ = session.Link.Close() // err is the one to report
		}
		return session, err
	}
	return tunnel.Tunnel{Machine: cmp.Or(m.name, m.Instance), Ports: ports, Connect: connect, Permanent: endsTunnel, Say: m.app.options.Say}
}

// endsTunnel reports whether an error needs the user. A market that cannot be asked does not: the network comes back some time after a laptop wakes.
func endsTunnel(err error) bool {
	explained, ok := errors.AsType[*msg.Message](err)
	return ok && explained.Status() == msg.StatusUsage ||
		msg.MachineIsOff.Is(err) || msg.HostKeyChanged.Is(err) || msg.SSHKeyMismatch.Is(err) || msg.AppFailed.Is(err) || msg.AppUnprotected.Is(err)
}

// forward forwards ports, written as for ssh -L, until stop is called.
func (m *usedMachine) forward(ctx context.Context, texts []string) (stop func(), err error) {
	if len(texts) == 0 {
		return func() {}, nil
	}
	var ports []net.Listener
	var addresses []string
	defer func() {
		for i := 0; err != nil && i < len(ports); i++ {
			_ = ports[i].Close()
		}
	}()
	for _, text := range texts {
		forward, err := tunnel.ParseForward(text)
		if err != nil {
			return nil, err
		}
		port, err := tunnel.Listen(ctx, forward.Port)
		if err != nil {
			return nil, err
		}
		ports, addresses = append(ports, port), append(addresses, forward.Address)
	}
	own := *m // a copy, because the tunnel locates the machine again while the caller uses m
	t := own.tunnel(ports, func(context.Context, agent.Client) ([]string, error) { return addresses, nil })
	first, err := t.Connect(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := t.Run(ctx, first); err != nil {
			t.Say(msg.From(err))
		}
	}()
	return func() {
		cancel()
		<-ended
	}, nil
}
