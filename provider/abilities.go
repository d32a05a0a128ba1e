package provider

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
)

// As returns a provider's optional ability, such as [Timer]. Use it in place of a type assertion, which knows nothing of [Partial].
func As[Ability any](p Provider) (ability Ability, ok bool) {
	if partial, says := p.(Partial); says && partial.Lacks((*Ability)(nil)) {
		return ability, false
	}
	ability, ok = p.(Ability)
	return ability, ok
}

// Has reports whether [As] would find the ability.
func Has[Ability any](p Provider) bool {
	_, ok := As[Ability](p)
	return ok
}

// Partial is a provider whose type has the methods of abilities that some of its accounts lack.
type Partial interface {
	// Lacks is given a nil pointer to an ability's interface, such as (*Wallet)(nil). It makes no request.
	Lacks(ability any) bool
}

// Starter is a provider whose stopped instances keep their disks and can run again.
type Starter interface {
	// Quote returns what one GPU-hour of the instance will cost once it is started. A price that cannot be told is an error.
	Quote(ctx context.Context, claim Claim) (bidding.Money, error)
	// Start powers a stopped instance on with its GPUs. Its error reads like Acquire's, or is ErrQueued.
	Start(ctx context.Context, id string) error
}

// CPUStarter is a provider whose stopped instances can run without their GPUs, which is enough to read their disks.
type CPUStarter interface {
	// CPUPrice is what an hour of that costs.
	CPUPrice() bidding.Money
	// StartWithoutGPU powers a stopped instance on in that mode. Its error reads like Acquire's.
	StartWithoutGPU(ctx context.Context, id string) error
}

// Cloner is a [Starter] that can copy a stopped instance, with its disks, to another host.
type Cloner interface {
	// SearchClones is [Provider.Search] for the hosts that could take a copy of source, with its cards and a disk as large.
	// Acquire there orders the copy, which may run and bill before Claim.Copy shows it whole. The source stays as it is.
	// A source of which too little is known is ErrRefused.
	SearchClones(ctx context.Context, source Claim) (Search, error)
}

// Bidder is a provider that takes bids, and so accepts Request.Spot.
type Bidder interface {
	// SetBid changes a spot instance's bid per GPU-hour. Zero is the least that the place accepts.
	SetBid(ctx context.Context, claim Claim, bid bidding.Money) error
}

// KeyInstaller is a provider whose machines are logged in to with a key.
type KeyInstaller interface {
	// InstallKey lets a key, written as in authorized_keys, log in to that instance and no other. It may be repeated.
	InstallKey(ctx context.Context, id, publicKey string) error
}

// SelfStopper is a provider whose machines each have a key with which they can stop themselves.
type SelfStopper interface {
	// StopCall describes the request with which that instance's machine stops itself. It makes none.
	StopCall(id string) Call
}

// Call is an HTTP request with a JSON body, for a machine to make. It holds no secret: its bearer token
// is in the machine's variable KeyEnv, or else in KeyFile, relative to the home folder.
// EnvFiles are absolute, and may list the variables that a login lacks, as /proc does or as lines that export them.
type Call struct {
	Method   string   `json:"method"`
	URL      string   `json:"url"`
	Body     string   `json:"body,omitempty"`
	KeyEnv   string   `json:"key_env,omitempty"`
	KeyFile  string   `json:"key_file,omitempty"`
	EnvFiles []string `json:"env_files,omitempty"`
	// Fallback is made, with the same key, if this call leaves the machine on.
	Fallback *Call `json:"fallback,omitempty"`
	// Erases is set on a fallback that deletes the disks. It is made only once all that the job declared is in a store.
	Erases bool `json:"erases,omitempty"`
}

// Releaser is a provider that can delete a stopped instance with its disks.
type Releaser interface {
	// Release asks for that. Only Claims shows when the instance has gone.
	Release(ctx context.Context, id string) error
}

// Timer is a provider that can stop an instance by itself at a set time.
type Timer interface {
	// StopAt sets the timer, to no earlier than at. The zero time clears it.
	StopAt(ctx context.Context, id string, at time.Time) error
}

// Wallet is a provider with prepaid funds.
type Wallet interface {
	// Balance is in Traits.Currency. It is the zero value, without a currency, if this account's cannot be told.
	Balance(ctx context.Context) (bidding.Money, error)
}

// Expirer is a provider whose credentials may end at a known time.
type Expirer interface {
	// Expires returns that time, or the zero time if none is known. It makes no request.
	Expires() time.Time
}
