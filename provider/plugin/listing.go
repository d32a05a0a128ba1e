package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/provider"
)

type listing struct {
	Instances []instance `json:"instances"`
}

type instance struct {
	ID string `json:"id"`
	// Name is required even if it is empty, because it is what traces a lost order.
	Name      *string        `json:"name"`
	Host      string         `json:"host"`
	Region    string         `json:"region"`
	State     provider.State `json:"state"`
	Status    string         `json:"status"`
	Model     string         `json:"model"`
	GPUs      int            `json:"gpus"`
	HostIdle  *int           `json:"host_idle"`
	Price     float64        `json:"price"`
	DiskPrice float64        `json:"disk_price"`
	// Volume is required where a stop keeps nothing else, and empty if there is none.
	Volume    *string   `json:"volume"`
	Login     *login    `json:"login"`
	StopsAt   time.Time `json:"stops_at"`
	StartedAt time.Time `json:"started_at"`
	StoppedAt time.Time `json:"stopped_at"`
}

type login struct {
	User     string `json:"user"`
	Host     string `json:"host"`
	Port     int    `json:"port"`
	Password string `json:"password"`
}

func (l *listing) check(traits provider.Traits) error {
	states, seen := []provider.State{provider.Pending, provider.Running, provider.Stopping, provider.Stopped, provider.Failed}, map[string]bool{}
	return checkEach("instances", l.Instances, func(i instance) error {
		if i.Name == nil {
			return errors.New("name is missing")
		}
		twice := seen[i.ID]
		seen[i.ID] = true
		return cmp.Or(
			checkID(i.ID), must(!twice, "id", i.ID, "listed once"),
			must(slices.Contains(states, i.State), "state", i.State, fmt.Sprint("one of ", states)),
			checkName("host", i.Host, !traits.Pooled), checkRange("gpus", i.GPUs, 0, maxCards),
			checkRange("price", i.Price, 0, highestPrice), checkRange("disk_price", i.DiskPrice, 0, highestPrice),
			i.checkLogin(), i.checkVolume(traits),
		)
	})
}

func (i instance) checkVolume(traits provider.Traits) error {
	switch {
	case !traits.Ephemeral:
		return nil
	case i.Volume == nil:
		return errors.New("volume is missing")
	}
	return must(folderSyntax.MatchString(strings.TrimPrefix(*i.Volume, "/")), "volume", *i.Volume, "a plain path")
}

func (i instance) reachable() bool { return i.State == provider.Running && i.Login != nil }

func (i instance) checkLogin() error {
	if !i.reachable() {
		return nil
	}
	address, err := netip.ParseAddr(i.Login.Host)
	return cmp.Or(
		must(isWord(i.Login.User), "login.user", i.Login.User, "a user's name"),
		must(isWord(i.Login.Host) || err == nil && address.Zone() == "", "login.host", i.Login.Host, "a host's name or address"),
		checkRange("login.port", i.Login.Port, 1, math.MaxUint16),
	)
}

// claim cleans the text that is only shown: the name that a user gave one instance must not hide the whole account.
func (i instance) claim(traits provider.Traits) provider.Claim {
	claim := provider.Claim{
		ID: i.ID, Name: printable(*i.Name), Host: i.Host, Region: printable(i.Region), Model: printable(i.Model), GPUs: i.GPUs, HostIdle: -1,
		State: i.State, Status: printable(cmp.Or(i.Status, string(i.State))), Price: price(i.Price, traits), DiskPrice: price(i.DiskPrice, traits),
		StopsAt: i.StopsAt, StartedAt: i.StartedAt, StoppedAt: i.StoppedAt,
	}
	if i.HostIdle != nil {
		claim.HostIdle = max(*i.HostIdle, 0)
	}
	if traits.Ephemeral {
		claim.Volume = *i.Volume
	}
	if i.reachable() {
		claim.Login = provider.Login{User: i.Login.User, Host: i.Login.Host, Port: i.Login.Port, Password: provider.Secret(i.Login.Password)}
	}
	return claim
}
