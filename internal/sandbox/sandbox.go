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
	// Dir holds the machines, the store and the configuration file.
	Dir string
	// Port on loopback; 0 picks one.
	Port int
	// Market's Machines default to SSH machines under Dir.
	Market   AutoDLOptions
	SSHDelay time.Duration
	Received func(text string)
}

// Sandbox is a market, its machines and a chat group, served on loopback.
type Sandbox struct {
	Market   *AutoDL
	Machines *SSHMachines
	Chat     *Chat
	URL      string
	// Config is the path of a configuration that uses all of it: account sandbox, channel group, store bucket.
	Config string

	server *http.Server
}

// Shelves returns a market with a host for every model and one stopped instance, my-box.
// Cards come free after that many looks and listings.
func Shelves(freeAfter int) AutoDLOptions {
	options := AutoDLOptions{Timing: Timing{Listed: 300 * time.Millisecond, Boot: time.Second, Stop: 300 * time.Millisecond}}
	for i, model := range models {
		options.Hosts = append(options.Hosts, Host{
			ID: fmt.Sprintf("a1b2c3d4e%d", i), Region: regions[i%4].sign, Model: model.name, Total: 8, Idle: 4, Price: model.price, FreeAfter: freeAfter,
		})
	}
	host := options.Hosts[0].ID
	options.Instances = []Instance{{ID: host + "-0f1e2d3c", Name: "my-box", Host: host, GPUs: 1, Status: "shutdown"}}
	return options
}

// Start starts a sandbox, which must be closed.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", options.Port))
	if err != nil {
		return nil, err
	}
	s := &Sandbox{
		Machines: &SSHMachines{Dir: filepath.Join(options.Dir, "machines"), SSHDelay: options.SSHDelay},
		Chat:     &Chat{Received: options.Received},
		URL:      "http://" + listener.Addr().String(),
		Config:   filepath.Join(options.Dir, "config.yaml"),
	}
	options.Market.Machines = cmp.Or[Machines](options.Market.Machines, s.Machines)
	s.Market = NewAutoDL(options.Market)
	s.server = &http.Server{Handler: Handler(s.Market, s.Chat), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = s.server.Serve(listener) }() // until Close

	if err := os.WriteFile(s.Config, []byte(Config(s.URL, Rate, filepath.Join(options.Dir, "store"))), 0o600); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Handler serves a market and a chat group from one address.
func Handler(market *AutoDL, chat *Chat) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", market)
	mux.Handle("POST /open-apis/bot/v2/hook/sandbox", chat)
	return mux
}

// Config returns the configuration for a [Handler] at url. It ends within `stores:`.
func Config(url string, rate int, storeDir string) string {
	return fmt.Sprintf(`keep_awake: false
accounts:
  sandbox: {provider: autodl, token: %s, base_url: %q, rate: %d, shutdown_command: %q}
notify:
  group: {kind: feishu, url: %q, secret: %s}
stores:
  bucket: {url: %q}
`, Token, url, rate, ShutdownCommand, url+"/open-apis/bot/v2/hook/sandbox", ChatSecret, "file://"+storeDir)
}

// Close stops the server and every machine.
func (s *Sandbox) Close() error {
	defer s.Market.Close()
	return s.server.Close()
}
