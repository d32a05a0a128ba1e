package config

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/base/home"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/msg"
)

type store struct {
	URL          string `yaml:"url"`
	Endpoint     string `yaml:"endpoint"`
	Region       string `yaml:"region"`
	AccessKey    string `yaml:"access_key"`
	SecretKey    string `yaml:"secret_key"`
	SessionToken string `yaml:"session_token"`
	Password     string `yaml:"password"`
	SSHKey       string `yaml:"ssh_key"`
	HostKey      string `yaml:"host_key"`
	Bandwidth    string `yaml:"bandwidth"`
}

// AutoDLStore names the store on AutoDL's file storage. It needs no entry in the configuration, and one there takes its place.
const AutoDLStore = "autodl-fs"

// stores returns the configured stores and the built-in one.
func (c *Config) stores() map[string]store {
	all := map[string]store{AutoDLStore: {URL: "file:///root/autodl-fs/snipe"}}
	maps.Copy(all, c.file.Stores)
	return all
}

// Store resolves a name or a URL. A bare s3:// URL takes the rest from the usual AWS variables.
func (c *Config) Store(ref string) (checkpoint.StoreConfig, error) {
	entry, label := store{
		URL: ref, Endpoint: c.getenv("AWS_ENDPOINT_URL"), Region: cmp.Or(c.getenv("AWS_REGION"), c.getenv("AWS_DEFAULT_REGION")),
		AccessKey: c.getenv("AWS_ACCESS_KEY_ID"), SecretKey: c.getenv("AWS_SECRET_ACCESS_KEY"), SessionToken: c.getenv("AWS_SESSION_TOKEN"),
	}, "--store"
	var err error
	if !strings.Contains(ref, "/") {
		if entry, err = find(c, "stores", c.stores(), ref); err == nil {
			err = c.expand("stores."+ref, &entry.URL, &entry.Endpoint, &entry.Region, &entry.AccessKey, &entry.SecretKey, &entry.SessionToken, &entry.Password, &entry.SSHKey, &entry.HostKey)
		}
		label = ref
		if err != nil {
			return checkpoint.StoreConfig{}, err
		}
	}
	entry.SSHKey = c.localPath(entry.SSHKey)
	config, err := entry.resolve()
	if err == nil {
		_, err = checkpoint.OpenStore(config)
	}
	if err != nil {
		return config, msg.BadStore.With("store", label, "detail", err)
	}
	return config, nil
}

// resolve takes only the keys that the store's kind needs: they travel to the rented machine.
func (s store) resolve() (config checkpoint.StoreConfig, err error) {
	config.URL = s.URL
	if s.Bandwidth != "" {
		if config.Bandwidth, err = units.Rate(s.Bandwidth); err != nil {
			return config, fmt.Errorf("bandwidth: %w", err)
		}
	}
	switch u, _ := url.Parse(s.URL); { // OpenStore reports a URL that does not parse
	case u == nil:
	case u.Scheme == "s3":
		config.Endpoint, config.Region = s.Endpoint, s.Region
		config.AccessKey, config.SecretKey, config.SessionToken = s.AccessKey, s.SecretKey, s.SessionToken
	case u.Scheme == "sftp":
		config.Password, config.HostKeys = s.Password, []string{s.HostKey}
		if s.HostKey == "" {
			config.HostKeys = knownKeys(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "22")))
		}
		if s.SSHKey != "" {
			key, err := os.ReadFile(s.SSHKey)
			if failure, ok := errors.AsType[*fs.PathError](err); ok { // without the path, which may be the key itself
				return config, fmt.Errorf("ssh_key must be the path of a key file: %w", failure.Err)
			}
			config.PrivateKey = string(key)
			return config, err
		}
	}
	return config, nil
}

// knownKeys returns what ~/.ssh/known_hosts has for a server. The library tells that only when it refuses another key.
func knownKeys(address string) (keys []string) {
	check, err := knownhosts.New(home.Expand("~/.ssh/known_hosts"))
	stranger, keyErr := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil || keyErr != nil {
		return nil
	}
	if refusal, ok := errors.AsType[*knownhosts.KeyError](check(address, &net.TCPAddr{}, stranger)); ok {
		for _, known := range refusal.Want {
			if check(address, &net.TCPAddr{}, known.Key) == nil { // a key that fails this check has been revoked
				keys = append(keys, string(ssh.MarshalAuthorizedKey(known.Key)))
			}
		}
	}
	return keys
}

// StoreNames lists the stores.
func (c *Config) StoreNames() []string { return slices.Sorted(maps.Keys(c.file.Stores)) }
