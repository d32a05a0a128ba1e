package market

import (
	"cmp"
	"net"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/base/home"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Market is a pool's standing on one account that rents machines out.
type Market struct {
	*account.Account
	// Models are the names under which it has the wanted cards, best first. They are known once a hunt is open.
	Models []string

	// key logs in to its machines, if they take one.
	key ssh.Signer
	// keyFile and sshFiles are what the user's own ssh logs in with.
	keyFile  string
	sshFiles remote.Identity
	// uselessToken identifies the last new token that did not show the live machine.
	uselessToken string

	// fixedLimit is for the on-demand rentals of a run with a deadline.
	limit, fixedLimit *bidding.Limit

	// existing are the ids in the latest listing, which was made at listedAt. voidAt is when an order last came to nothing.
	existing         []string
	listedAt, voidAt time.Time
}

// loadKey reads the account's SSH key, or snipe's own if the market needs one.
func (m *Market) loadKey(stateDir string) (err error) {
	m.sshFiles = remote.Identity(stateDir)
	m.keyFile = m.sshFiles.KeyFile()
	switch {
	case m.Config.SSHKey != "":
		m.keyFile = home.Expand(m.Config.SSHKey)
		m.key, err = remote.LoadKey(m.keyFile)
	case provider.Has[provider.KeyInstaller](m.Provider) || m.Traits().KeyAtOrder:
		m.key, err = m.sshFiles.Key()
	}
	if err != nil {
		return msg.BadSSHKey.With("account", m.Name, "detail", err)
	}
	return nil
}

// commandLine is what a person would type to log in.
func (m *Market) commandLine(login provider.Login) string {
	return m.sshFiles.CommandLine(remote.LocalSyntax(), login, m.keyFile)
}

// Traits returns zero for a nil market.
func (m *Market) Traits() provider.Traits {
	if m == nil {
		return provider.Traits{}
	}
	return m.Provider.Traits()
}

// PollInterval spaces the listings that wait for a machine to change.
func (m *Market) PollInterval() time.Duration {
	if m == nil {
		return time.Second
	}
	return max(m.Limiter.Spacing(), 250*time.Millisecond)
}

// bootPollInterval is slower: after a quick win, the minute has only two or three requests left.
func (m *Market) bootPollInterval() time.Duration { return 2 * m.PollInterval() }

// UsualBootTime is how long a boot may take on a market that names no time of its own.
const UsualBootTime = 15 * time.Minute

func (m *Market) bootTimeout() time.Duration { return cmp.Or(m.Traits().BootTime, UsualBootTime) }

// startupTime outlasts the waits for the boot and for SSH.
func (m *Market) startupTime() time.Duration {
	return m.bootTimeout() + lease.SSHTimeout + 10*time.Minute
}

// SpotFor reports whether the request takes machines there that can be taken away.
func (m *Market) SpotFor(request *job.Request) bool { return spotAt(request, m.Provider) }

func spotAt(request *job.Request, market provider.Provider) bool {
	return request.BidsAt(market) || request.Spot && market.Traits().Discount != nil
}

// StopErases reports whether stopping a machine there deletes its disk. discounted is set for one at a fixed spot price.
func (m *Market) StopErases(discounted bool) bool {
	traits := m.Traits()
	return traits.StopErases || discounted && traits.Discount != nil && traits.Discount.StopErases
}

// HasTimer reports whether the market can stop a machine at a given time.
func (m *Market) HasTimer(discounted bool) bool {
	discount := m.Traits().Discount
	return provider.Has[provider.Timer](m.Provider) && (!discounted || discount == nil || !discount.NoTimer)
}

// StopsItself reports whether an agent there is given a way to end the bill.
func (m *Market) StopsItself() bool {
	return m.Config.ShutdownCommand != "" || m.Traits().Shutdown != "" || provider.Has[provider.SelfStopper](m.Provider)
}

// shutdownCommand hands the provider's command only to what is evidently one of its machines.
// One that is reached on loopback may be this very computer.
func (m *Market) shutdownCommand(login provider.Login, facts protocol.Facts) string {
	if own := m.Config.ShutdownCommand; own != "" {
		return own
	}
	traits := m.Traits()
	loopback := login.Host == "localhost" || net.ParseIP(login.Host).IsLoopback()
	if traits.Hostname == nil || !traits.Hostname.MatchString(facts.Hostname) || loopback {
		return ""
	}
	return traits.Shutdown
}

// remember notes which instances the account has.
func (m *Market) remember(instances []provider.Claim) {
	m.Clock.Note(instances)
	m.listedAt, m.existing = time.Now(), m.existing[:0]
	for _, instance := range instances {
		m.existing = append(m.existing, instance.ID)
	}
}

func findInstance(instances []provider.Claim, id string) (provider.Claim, bool) {
	if i := slices.IndexFunc(instances, func(c provider.Claim) bool { return c.ID == id }); i >= 0 {
		return instances[i], true
	}
	return provider.Claim{}, false
}

// IsOn reports whether an instance is on and not on its way off.
func IsOn(instance provider.Claim) bool {
	return !instance.State.Off() && instance.State != provider.Stopping
}

func transient(err error) bool {
	_, ok := account.Transient(err)
	return ok
}
