package monitor

import (
	"cmp"
	"reflect"

	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

// duty is one place to look after, as it is configured.
type duty struct {
	account.SharedAccount
	server bool
}

func (d duty) sameAs(other duty) bool { return reflect.DeepEqual(d.Config, other.Config) }

// plan lists the configuration's duties, and tells of what is wrong with its accounts.
func (k *Monitor) plan(cfg *config.Config) map[place]duty {
	duties := map[place]duty{}
	for _, name := range cfg.AccountNames() {
		places, err := account.Choose(cfg, k.env.Drivers, []string{name})
		if err != nil {
			k.unwatched(name, err)
			continue
		}
		entry, _ := cfg.Account(name) // Choose has accepted the account
		monitored := account.IsServer(cfg, name) && *cmp.Or(entry.Monitor, new(name != config.Local || entry.WhenIdle != ""))
		if entry.WhenIdle != "" && !monitored {
			k.ignored(name, "when_idle", msg.NeedsServers.With())
		}
		switch {
		case len(places.Markets) > 0:
			duties[place{account: name}] = duty{SharedAccount: account.SharedAccount{Account: name, Config: entry}}
		case entry.KeepAlive.Any():
			k.ignored(name, "keep_alive", msg.NeedsCPUBoot.With())
		}
		for _, shared := range places.SharedAccounts {
			if monitored {
				duties[place{name, shared.Host}] = duty{SharedAccount: shared, server: true}
			}
		}
	}
	return duties
}
