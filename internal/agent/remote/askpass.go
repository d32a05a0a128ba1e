package remote

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"
)

// ssh puts its questions to the program that SSH_ASKPASS names. That program is snipe again, which
// passes each question over a loopback port to the snipe that started ssh.

// askpassEnv holds the port's address and a token, which keeps this computer's other users out.
const askpassEnv = "SNIPE_ASKPASS"

type question struct {
	Token string `json:"token"`
	Text  string `json:"text"`
	// Hint is SSH_ASKPASS_PROMPT: "confirm" for yes or no, "none" for a mere notice, and else empty.
	Hint string `json:"hint"`
	// Asker is the id of the ssh process, which may be a jump host's.
	Asker int `json:"asker"`
}

// IsAskpass reports whether ssh has started this process, with those arguments, to ask something.
func IsAskpass(args []string) bool { return len(args) == 1 && os.Getenv(askpassEnv) != "" }

// Askpass prints the answer to ssh's question, and returns the exit status.
func Askpass(text string, stdout io.Writer) int {
	address, token, _ := strings.Cut(os.Getenv(askpassEnv), " ")
	conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
	if err != nil {
		return 1
	}
	defer conn.Close()
	var answer string
	asked := question{Token: token, Text: text, Hint: os.Getenv("SSH_ASKPASS_PROMPT"), Asker: os.Getppid()}
	if json.NewEncoder(conn).Encode(asked) != nil || json.NewDecoder(conn).Decode(&answer) != nil {
		return 1
	}
	fmt.Fprintln(stdout, answer)
	return 0
}

// askpassPort is where the questions of one ssh, and of its proxies, arrive.
type askpassPort struct {
	net.Listener
	token string
	// env has ssh send them there.
	env []string
}

func openAskpassPort(ctx context.Context) (*askpassPort, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	port := &askpassPort{Listener: listener, token: rand.Text()}
	port.env = []string{"SSH_ASKPASS=" + self, "SSH_ASKPASS_REQUIRE=force", askpassEnv + "=" + listener.Addr().String() + " " + port.token}
	if os.Getenv("DISPLAY") == "" { // before 8.4, ssh asks a program only if it believes that there is a screen
		port.env = append(port.env, "DISPLAY=none")
	}
	return port, nil
}

// serve answers questions until the port is closed. One for which answer reports false is declined.
func (p *askpassPort) serve(answer func(question) (string, bool)) {
	for {
		conn, err := p.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			asked, err := p.read(conn)
			if err != nil {
				return
			}
			if text, answered := answer(asked); answered {
				_ = json.NewEncoder(conn).Encode(text) // ssh may have ended
			}
		}()
	}
}

func (p *askpassPort) read(conn net.Conn) (asked question, err error) {
	const longest = 1 << 20
	err = errors.Join(conn.SetReadDeadline(time.Now().Add(loginTime)), json.NewDecoder(io.LimitReader(conn, longest)).Decode(&asked))
	if err == nil && subtle.ConstantTimeCompare([]byte(asked.Token), []byte(p.token)) != 1 {
		err = errors.New("wrong token")
	}
	return asked, err
}
