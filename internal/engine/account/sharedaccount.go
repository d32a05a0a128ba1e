package account

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/provider"
)

// hostProvider is the provider of shared servers that are reached over SSH.
const hostProvider = "host"

// SharedAccount is one shared server or one cluster. Its cards cost nothing.
type SharedAccount struct {
	Account string
	// Host is where to log in; empty for this computer.
	Host   string
	Config config.Account

	openScheduler func(provider.Runner) provider.Scheduler
}

// Places are the accounts of one request.
type Places struct {
	Markets        []string
	SharedAccounts []SharedAccount
}

// Choose sorts the accounts that --on names. None means every market.
func Choose(cfg *config.Config, drivers provider.Registry, on []string) (Places, error) {
	var places Places
	if len(on) == 0 {
		all := cfg.AccountNames()
		on = slices.DeleteFunc(slices.Clone(all), func(name string) bool { return IsShared(cfg, drivers, name) })
		if len(all) == 1 {
			return places, msg.NoAccount.With("file", cfg.Path)
		} else if len(on) == 0 {
			return places, msg.NoMarket.With("accounts", all)
		}
	}
	for _, name := range on {
		entry, err := cfg.Account(name)
		if err != nil {
			return places, err
		}
		switch driver, known := drivers.Find(entry.Provider); {
		case entry.Provider == config.Local:
			places.SharedAccounts = append(places.SharedAccounts, SharedAccount{Account: name, Config: entry})
		case entry.Provider == hostProvider:
			hosts := slices.DeleteFunc(append(slices.Clone(entry.Hosts), entry.Host), func(host string) bool { return host == "" })
			if len(hosts) == 0 {
				return places, msg.NoHosts.With("account", name)
			}
			for i, host := range hosts {
				if !slices.Contains(hosts[:i], host) {
					places.SharedAccounts = append(places.SharedAccounts, SharedAccount{Account: name, Host: host, Config: entry})
				}
			}
		case !known:
			return places, unknownProvider(cfg, drivers, name)
		case driver.OpenScheduler != nil:
			places.SharedAccounts = append(places.SharedAccounts, SharedAccount{Account: name, Host: entry.Host, Config: entry, openScheduler: driver.OpenScheduler})
		default:
			places.Markets = append(places.Markets, name)
		}
	}
	return places, nil
}

func unknownProvider(cfg *config.Config, drivers provider.Registry, account string) error {
	name := cfg.ProviderOf(account)
	near := suggest.Near(name, append(drivers.Names(), hostProvider))
	return cfg.Locate("accounts", account, "provider", msg.UnknownProvider.With("account", account, "provider", suggest.Quotable(name), "known", near))
}

// IsShared reports whether an account is something other than a market.
func IsShared(cfg *config.Config, drivers provider.Registry, name string) bool {
	driver, _ := drivers.Find(cfg.ProviderOf(name))
	return IsServer(cfg, name) || driver.OpenScheduler != nil
}

// IsServer reports whether an account is this computer or other shared servers.
func IsServer(cfg *config.Config, name string) bool {
	return cfg.ProviderOf(name) == config.Local || cfg.ProviderOf(name) == hostProvider
}

func (s SharedAccount) String() string { return strings.TrimSpace(s.Account + " " + s.Host) }

// IsCluster reports whether a scheduler hands the server or cluster's cards out.
func (s SharedAccount) IsCluster() bool { return s.openScheduler != nil }

// IsThisComputer reports whether the job would run here, outside any scheduler.
func (s SharedAccount) IsThisComputer() bool { return s.Host == "" && !s.IsCluster() }

// Poll is how often the scheduler is asked about a job. Clusters ask their users to do that seldom.
func (s SharedAccount) Poll() time.Duration {
	return cmp.Or(time.Duration(s.Config.Poll), 10*time.Second)
}

// Scheduler returns a cluster's driver, whose commands run through client.
func (s SharedAccount) Scheduler(client agent.Client) provider.Scheduler {
	return s.openScheduler(func(ctx context.Context, line, stdin string) (provider.Output, error) {
		// Schedulers pass the environment on, and the agent must not take the user's own setting for an assignment.
		line = "unset CUDA_VISIBLE_DEVICES; " + line
		if profile := s.Config.Profile; profile != "" {
			if rest, ok := strings.CutPrefix(profile, "~/"); ok {
				profile = `"$HOME"/` + shell.Quote(rest)
			} else {
				profile = shell.Quote(profile)
			}
			line = ". " + profile + " </dev/null >&2; " + line
		}
		return client.Exec(ctx, protocol.Line{Text: line, Stdin: stdin, Login: s.Host != ""})
	})
}

// Batch returns what a job asks of a cluster, short of its name, log, warning and command.
// The job's own settings beat its script's; a script with directives replaces the account's.
func (s SharedAccount) Batch(scheduler provider.Scheduler, j *job.Job) provider.Batch {
	batch := provider.Batch{
		Queue: j.Batch.Queue, Host: j.Batch.Node, Nodes: j.Batch.Nodes, CPUs: j.Batch.CPUs, Time: j.Batch.Time, GPUs: j.Cards(),
		Directives: slices.Concat(scheduler.Directives(j.Script), j.Batch.Directives),
	}
	if own := s.Config; len(scheduler.Directives(j.Script)) == 0 {
		batch.Queue, batch.CPUs = cmp.Or(batch.Queue, own.Queue, own.Partition), cmp.Or(batch.CPUs, own.CPUs)
		batch.Time, batch.Directives = cmp.Or(batch.Time, time.Duration(own.Time)), slices.Concat(own.Directives, batch.Directives)
	}
	if s.Config.RequestGPUs != nil && !*s.Config.RequestGPUs {
		batch.GPUs = 0
	} else if len(j.Types) > 0 {
		batch.Model = func(known []string) (string, bool) {
			for _, typed := range j.Types {
				if matches := gpu.Match(typed, known); len(matches) > 0 {
					return matches[0], true
				}
			}
			return "", false
		}
	}
	return batch
}
