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
	// Twin, if set, speaks for Market's fleet, and Sandbox.Config has its account.
	Twin     *Twin
	SSHDelay time.Duration
	Received func(text string)
}

// Sandbox is two markets, their machines, a bucket and a chat group, served on loopback.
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

var quickTiming = Timing{Listed: 300 * time.Millisecond, Boot: time.Second, Stop: 300 * time.Millisecond}

// Shelves returns a market with a host for every model and one stopped instance, my-box.
// Cards come free after that many looks and listings.
func Shelves(freeAfter int) FleetOptions {
	options := FleetOptions{Timing: quickTiming}
	for i, model := range models {
		options.Hosts = append(options.Hosts, Host{
			ID: fmt.Sprintf("a1b2c3d4e%d", i), Region: regions[i%4].sign, Model: model.name, Total: 8, Idle: 4, Price: model.price, FreeAfter: freeAfter,
		})
	}
	host := options.Hosts[0].ID
	options.Instances = []Instance{{ID: host + "-0f1e2d3c", Name: "my-box", Host: host, GPUs: 1, Status: "shutdown"}}
	return options
}

// VastShelves returns a market with RTX 4090 and 3090 hosts of one and two cards.
// They come free after that many looks and listings.
func VastShelves(freeAfter int) VastOptions {
	options := VastOptions{Timing: quickTiming, Hosts: []VastHost{
		{ID: 101, Model: "RTX 4090", Country: "US", GPUs: 1, Price: 400, MinBid: 200},
		{ID: 102, Model: "RTX 4090", Country: "CA", GPUs: 1, Price: 440, MinBid: 220},
		{ID: 103, Model: "RTX 4090", Country: "DE", GPUs: 2, Price: 820, MinBid: 420},
		{ID: 104, Model: "RTX 3090", Country: "US", GPUs: 1, Price: 220, MinBid: 110},
		{ID: 105, Model: "RTX 3090", Country: "JP", GPUs: 2, Price: 460, MinBid: 240},
	}}
	for i := range options.Hosts {
		options.Hosts[i].FreeAfter = freeAfter
	}
	return options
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
	s.server = &http.Server{Handler: Parts{s.Market, options.Twin, s.Vast, s.Chat, s.Bucket}.Handler(), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = s.server.Serve(listener) }() // until Close

	config := Config
	if options.Twin != nil {
		config = options.Twin.Config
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
	// Twin speaks for AutoDL's fleet in its place.
	Twin   *Twin
	Vast   *Vast
	Chat   *Chat
	Bucket *Bucket
}

// Handler serves them all.
func (p Parts) Handler() http.Handler {
	mux := http.NewServeMux()
	if p.Twin != nil {
		mux.Handle("/", p.Twin.Serve(p.AutoDL.Fleet))
	} else if p.AutoDL != nil {
		mux.Handle("/", p.AutoDL)
	}
	if p.Vast != nil && p.Twin == nil { // their paths may clash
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
