package sandbox

import (
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/creack/pty"
	"golang.org/x/crypto/ssh"

	"github.com/gpu-snipe/snipe/internal/agent/profile"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// machine is one boot of an SSH machine.
type machine struct {
	home, user, password string
	// tag is in the environment of every process that it starts.
	tag string
	// boot stands in for the kernel's boot id, which all these machines share.
	boot       string
	authorized func(publicKey string) bool
	hostKey    ssh.Signer
	answersAt  time.Time
	powerOff   context.CancelFunc
}

func (m *machine) environment(path string) []string {
	return []string{"HOME=" + m.home, "PATH=" + path, "SHELL=" + profile.Bash(), "SNIPE_BOOT=" + m.boot, "SNIPE_ROOT=" + m.home, gpu.ReaderEnv + "=nvidia-smi", m.tag}
}

// serverConfig takes the market's keys or a password, never both, and the keys in authorized_keys.
func (m *machine) serverConfig() *ssh.ServerConfig {
	admit := func(conn ssh.ConnMetadata, proven bool) (*ssh.Permissions, error) {
		if conn.User() != m.user || !proven {
			return nil, errors.New("permission denied")
		}
		return &ssh.Permissions{}, nil
	}
	config := &ssh.ServerConfig{PublicKeyCallback: func(conn ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		return admit(conn, m.admits(strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))))
	}}
	if m.authorized == nil {
		config.PasswordCallback = func(conn ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
			return admit(conn, subtle.ConstantTimeCompare(password, []byte(m.password)) == 1)
		}
	}
	config.AddHostKey(m.hostKey)
	return config
}

func (m *machine) admits(key string) bool {
	file, _ := os.ReadFile(filepath.Join(m.home, ".ssh", "authorized_keys")) // there is none at first
	listed := slices.ContainsFunc(strings.Split(string(file), "\n"), func(line string) bool { return sameKey(line, key) })
	return listed || m.authorized != nil && m.authorized(key)
}

func (m *machine) serve(ctx context.Context, listener net.Listener) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	config := m.serverConfig()
	for {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		go m.serveConn(ctx, socket, config)
	}
}

func (m *machine) serveConn(ctx context.Context, socket net.Conn, config *ssh.ServerConfig) {
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	if time.Now().Before(m.answersAt) { // the market's proxy accepts, and hangs up
		return
	}
	_, channels, requests, err := ssh.NewServerConn(socket, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	connection := strings.ReplaceAll(socket.RemoteAddr().String()+" "+socket.LocalAddr().String(), ":", " ")
	for opening := range channels {
		if opening.ChannelType() != "session" {
			_ = opening.Reject(ssh.UnknownChannelType, "only sessions")
		} else if channel, requests, err := opening.Accept(); err == nil {
			go m.serveSession(ctx, channel, requests, connection)
		}
	}
}

func (m *machine) serveSession(ctx context.Context, channel ssh.Channel, requests <-chan *ssh.Request, connection string) {
	defer channel.Close()
	env := append(m.environment(searchPath(m.home)), "SSH_CONNECTION="+connection)
	var size *pty.Winsize
	for request := range requests {
		var terminal struct {
			Name                string
			Columns, Rows, X, Y uint32
			Modes               string
		}
		command := struct{ Line string }{`exec "$SHELL" -l`}
		switch {
		case request.Type == "pty-req" && ssh.Unmarshal(request.Payload, &terminal) == nil:
			size, env = &pty.Winsize{Cols: uint16(terminal.Columns), Rows: uint16(terminal.Rows)}, append(env, "TERM="+terminal.Name)
			_ = request.Reply(true, nil)
		case request.Type == "shell", request.Type == "exec" && ssh.Unmarshal(request.Payload, &command) == nil:
			_ = request.Reply(true, nil)
			go ssh.DiscardRequests(requests)
			cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command.Line)
			cmd.Dir, cmd.Env = m.home, env
			runOn(channel, cmd, size)
			if cmd.ProcessState != nil && ctx.Err() == nil {
				status := struct{ Status uint32 }{uint32(proc.ExitStatus(cmd.ProcessState))}
				_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(status))
			}
			return
		default:
			_ = request.Reply(false, nil)
		}
	}
}

// runOn runs cmd on a session's streams. How it went shows in cmd.ProcessState.
func runOn(channel ssh.Channel, cmd *exec.Cmd, size *pty.Winsize) {
	if size != nil {
		terminal, err := pty.StartWithSize(cmd, size)
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(terminal, channel)
			_ = terminal.Close()
		}()
		_, _ = io.Copy(channel, terminal)
		_ = cmd.Wait()
		return
	}
	// Copied by hand, so that the command can end while the client still holds its input open.
	stdin, err := cmd.StdinPipe()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = channel, channel.Stderr(), proc.NewSession()
	if err != nil || cmd.Start() != nil {
		return
	}
	go func() {
		_, _ = io.Copy(stdin, channel)
		_ = stdin.Close()
	}()
	_ = cmd.Wait()
}
