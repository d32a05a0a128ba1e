// Package sandbox is a stand-in for the outside world: markets that speak the real protocols with their traps,
// machines reached over SSH on loopback, a bucket and a chat webhook.
//
// A [Fleet] keeps the books of a market with fixed prices. [AutoDL] or a [FakeMarket] speaks for it. [Vast] is an auction, and keeps its own.
// The package shares no code with the drivers, so that a misreading in one shows against the other.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// Rate is the sandbox account's requests a minute, raised so that a trial takes seconds.
const Rate = 600

// Options set a sandbox up.
type Options struct {
	// Dir holds the machines, the store and the configuration files.
	Dir string
	// Port on loopback; 0 picks one.
	Port int
	// The markets' Machines default to SSH machines under Dir.
	Market FleetOptions
	Vast   VastOptions
	// FakeMarket, if set, speaks for Market's fleet, and Sandbox.Config has its account.
	FakeMarket *FakeMarket
	SSHDelay   time.Duration
	Received   func(text string)
}

// Sandbox is the markets, their machines, a bucket and a chat group, served on loopback.
type Sandbox struct {
	Market   *AutoDL
	Vast     *Vast
	Bucket   *Bucket
	Machines *SSHMachines
	Chat     *Chat
	URL      string
	// Config, VastConfig and BothConfig are the paths of what the functions of those names return.
	Config, VastConfig, BothConfig string

	server *http.Server
}

// Start starts a sandbox, which must be closed.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", options.Port))
	if err != nil {
		return nil, err
	}
	s := &Sandbox{
		Machines:   &SSHMachines{Dir: filepath.Join(options.Dir, "machines"), SSHDelay: options.SSHDelay},
		Chat:       &Chat{Received: options.Received},
		URL:        "http://" + listener.Addr().String(),
		Config:     filepath.Join(options.Dir, "config.yaml"),
		VastConfig: filepath.Join(options.Dir, "config-vast.yaml"),
		BothConfig: filepath.Join(options.Dir, "config-both.yaml"),
		Bucket:     &Bucket{},
	}
	options.Market.Machines = cmp.Or[Machines](options.Market.Machines, s.Machines)
	options.Vast.Machines = cmp.Or[Machines](options.Vast.Machines, s.Machines)
	s.Market, s.Vast = NewAutoDL(options.Market), NewVast(options.Vast)
	s.server = &http.Server{Handler: Parts{s.Market, options.FakeMarket, s.Vast, s.Chat, s.Bucket}.Handler(), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = s.server.Serve(listener) }() // until Close

	config := Config
	if options.FakeMarket != nil {
		config = options.FakeMarket.Config
	}
	store := filepath.Join(options.Dir, "store")
	for path, text := range map[string]string{
		s.Config: config(s.URL, Rate, store), s.VastConfig: VastConfig(s.URL, Rate, store), s.BothConfig: BothConfig(s.URL, Rate, store),
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// Parts are the stand-ins that share an address. Any may be nil.
type Parts struct {
	AutoDL *AutoDL
	// FakeMarket speaks for AutoDL's fleet in its place.
	FakeMarket *FakeMarket
	Vast       *Vast
	Chat       *Chat
	Bucket     *Bucket
}

// Handler serves them all.
func (p Parts) Handler() http.Handler {
	mux := http.NewServeMux()
	if p.FakeMarket != nil {
		mux.Handle("/", p.FakeMarket.Serve(p.AutoDL.Fleet))
	} else if p.AutoDL != nil {
		mux.Handle("/", p.AutoDL)
	}
	if p.Vast != nil && p.FakeMarket == nil { // their paths may clash
		mux.Handle("/api/v0/", p.Vast)
		mux.Handle("/api/v1/instances/", p.Vast)
	}
	if p.Chat != nil {
		mux.Handle("POST "+chatPath, p.Chat)
	}
	if p.Bucket != nil {
		mux.Handle("/"+bucketName, p.Bucket)
		mux.Handle("/"+bucketName+"/", p.Bucket)
	}
	return mux
}

// Handler serves AutoDL, a chat group and an empty bucket, which is all that [Config] names.
func Handler(market *AutoDL, chat *Chat) http.Handler {
	return Parts{AutoDL: market, Chat: chat, Bucket: &Bucket{}}.Handler()
}

// Close stops the server and every machine.
func (s *Sandbox) Close() error {
	defer s.Market.Close()
	defer s.Vast.Close()
	return s.server.Close()
}
