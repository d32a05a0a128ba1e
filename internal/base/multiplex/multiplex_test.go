package multiplex_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/base/multiplex"
)

// connect returns a client of the handler, and a channel that is closed when the server has returned.
func connect(t *testing.T, handle multiplex.Handler) (*multiplex.Client, <-chan struct{}) {
	t.Helper()
	near, far := net.Pipe()
	served := make(chan struct{})
	go func() {
		defer close(served)
		multiplex.Serve(t.Context(), far, far, handle)
	}()
	client, err := multiplex.NewClient(t.Context(), near)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client, served
}

func commands(args []string, stdin io.Reader, stdout io.Writer) (err error) {
	switch args[0] {
	case "cat":
		_, err = io.Copy(stdout, stdin)
	case "echo":
		_, err = fmt.Fprintf(stdout, "%q", args[1:])
	case "yes":
		for err == nil {
			_, err = stdout.Write(make([]byte, 1<<16))
		}
	case "fail":
		fmt.Fprint(stdout, "partly")
		err = errors.New(args[1])
	default:
		panic(args[0])
	}
	return err
}

func TestArgumentsOutputAndFailuresArriveUnchanged(t *testing.T) {
	client, _ := connect(t, commands)
	const odd = "a b\n&=;%+中"
	for _, c := range []struct {
		args    []string
		want    string
		failure error
	}{
		{[]string{"echo", odd, ""}, fmt.Sprintf("%q", []string{odd, ""}), nil},
		{[]string{"fail", odd}, "partly", multiplex.Failure(odd)},
		{[]string{"bug"}, "", multiplex.Failure("panic: bug")},
	} {
		var out strings.Builder
		if err := client.Run(t.Context(), c.args, nil, &out); !errors.Is(err, c.failure) || out.String() != c.want {
			t.Errorf("%q gave %q and %v", c.args, &out, err)
		}
	}
}

func TestACommandWhoseOutputIsNotReadDelaysNoOther(t *testing.T) {
	client, _ := connect(t, commands)
	unread, w := io.Pipe()
	defer unread.Close()
	go func() { _ = client.Run(t.Context(), []string{"yes"}, nil, w) }()
	if _, err := unread.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	data := make([]byte, 12<<20) // more than any window
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	var out bytes.Buffer
	if err := client.Run(t.Context(), []string{"cat"}, bytes.NewReader(data), &out); err != nil || !bytes.Equal(out.Bytes(), data) {
		t.Errorf("%d of %d bytes came back: %v", out.Len(), len(data), err)
	}
}

func TestACommandMayEndBeforeItsInput(t *testing.T) {
	client, _ := connect(t, commands)
	endless, w := io.Pipe()
	defer w.Close()
	if err := client.Run(t.Context(), []string{"fail", "no room"}, endless, io.Discard); !errors.Is(err, multiplex.Failure("no room")) {
		t.Error(err)
	}
}

func TestAnAbandonedCommandSeesItsInputBreakAndIsWaitedFor(t *testing.T) {
	for name, abandon := range map[string]func(*multiplex.Client, context.CancelFunc){
		"cancelled":    func(_ *multiplex.Client, cancel context.CancelFunc) { cancel() },
		"disconnected": func(client *multiplex.Client, _ context.CancelFunc) { _ = client.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			began, read := make(chan struct{}), make(chan error)
			client, served := connect(t, func(_ []string, stdin io.Reader, stdout io.Writer) error {
				fmt.Fprintln(stdout, "begun")
				close(began)
				_, err := io.ReadAll(stdin)
				read <- err
				return nil
			})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go func() {
				<-began
				abandon(client, cancel)
			}()
			endless, w := io.Pipe()
			defer w.Close()
			err := client.Run(ctx, []string{"any"}, endless, io.Discard)
			if _, ran := errors.AsType[multiplex.Failure](err); ran || err == nil {
				t.Errorf("the client got %v", err)
			}
			_ = client.Close()
			select {
			case <-served:
				t.Fatal("the server did not wait for the command")
			case err := <-read:
				if err == nil {
					t.Error("the command took its input for whole")
				}
			}
			<-served
		})
	}
}
