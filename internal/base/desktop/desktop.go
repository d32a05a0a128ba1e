// Package desktop hands links to the user's browser and editor.
package desktop

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// WSLDistro returns the name of the Linux that this process runs in under Windows, or "".
func WSLDistro() string { return os.Getenv("WSL_DISTRO_NAME") }

// Open hands a link to the program that the system has for it.
func Open(link string) error {
	switch {
	case runtime.GOOS == "windows" || WSLDistro() != "":
		return Start("rundll32.exe", "url.dll,FileProtocolHandler", link)
	case runtime.GOOS == "darwin":
		return Start("open", link)
	}
	return Start("xdg-open", link)
}

// settleTime is how long a program is watched for a failure. A browser that was not running yet does not return at all.
const settleTime = 2 * time.Second

// Start runs a program that is to outlive this one, and its Ctrl-C.
func Start(program string, args ...string) error {
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.SysProcAttr = proc.NewSession()
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case err := <-ended:
		if err != nil {
			return fmt.Errorf("%s: %w", program, err)
		}
	case <-time.After(settleTime):
	}
	return nil
}

// Browse opens a page in the browser, which BROWSER may name. The address may hold a token, and other users can read
// a browser's arguments. So the browser gets a link that leads there once, and only until the context ends.
func Browse(ctx context.Context, address string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	path := "/" + rand.Text()
	var used atomic.Bool
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != path || used.Swap(true) {
			http.NotFound(w, r)
			return
		}
		http.Redirect(w, r, address, http.StatusFound)
	})}
	go server.Serve(listener) //nolint:errcheck // it only reports that it was closed
	context.AfterFunc(ctx, func() { _ = server.Close() })
	link := "http://" + listener.Addr().String() + path
	if browser := os.Getenv("BROWSER"); browser != "" {
		return Start(browser, link)
	}
	return Open(link)
}
