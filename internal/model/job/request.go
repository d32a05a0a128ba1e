package job

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
)

// Request is the part of a job that says which machines to get, at what price and for how long.
// It says nothing of what runs there.
type Request struct {
	Types        []string      `json:"type,omitempty"`
	MinVRAM      int64         `json:"min_vram,omitempty"`
	GPUs         Range         `json:"gpus,omitzero"`
	On           []string      `json:"on,omitempty"`
	Instances    []string      `json:"instance,omitempty"`
	AllowRestart bool          `json:"allow_restart,omitempty"`
	CloneAfter   time.Duration `json:"clone_after,omitempty"`
	Avoid        []string      `json:"avoid,omitempty"`
	Regions      []string      `json:"region,omitempty"`
	Image        string        `json:"image,omitempty"`
	Disk         int64         `json:"disk,omitempty"`

	MaxRetries int           `json:"max_retries,omitempty"`
	Timeout    time.Duration `json:"timeout,omitempty"`
	Eager      bool          `json:"eager,omitempty"`
	// NeverEager is set by --eager=false.
	NeverEager bool          `json:"never_eager,omitempty"`
	MaxPrice   bidding.Money `json:"max_price,omitzero"`
	Tariff     string        `json:"tariff,omitempty"`
	Spot       bool          `json:"spot,omitempty"`

	Budget   bidding.Money `json:"budget,omitzero"`
	MaxTime  time.Duration `json:"max_time,omitempty"`
	IdleStop time.Duration `json:"idle_stop,omitempty"`
	// Until is a time of day in Timezone, and StopAt the instant that it means for one run.
	Until    string    `json:"until,omitempty"`
	Timezone string    `json:"timezone,omitempty"`
	StopAt   time.Time `json:"stop_at,omitzero"`
	Firing   Firing    `json:"firing,omitzero"`
	// Extended is the time that has been added to MaxTime and StopAt since the run began.
	Extended time.Duration `json:"extended,omitempty"`
	// Deadline is as the user gave it, and DueAt the instant that it means for one run.
	Deadline   string        `json:"deadline,omitempty"`
	DueAt      time.Time     `json:"due_at,omitzero"`
	Work       time.Duration `json:"work,omitempty"`
	Changeover time.Duration `json:"changeover,omitempty"`

	// Unguarded is the user's consent that limits and --detach may depend on a running snipe.
	Unguarded bool `json:"unguarded,omitempty"`

	Then Then          `json:"then,omitempty"`
	Hold time.Duration `json:"hold,omitempty"`

	// Named is set by `snipe up`, which puts the machine in snipe's hands even if it was on already.
	Named bool `json:"named,omitempty"`
	// MadeBySnipe is set if Instances is the one that snipe has rented for that name before.
	MadeBySnipe bool `json:"made_by_snipe,omitempty"`
	// NewLimits is set if the limits replace those under which `snipe up` has held the machine so far.
	NewLimits bool `json:"new_limits,omitempty"`

	RentAfter time.Duration `json:"rent_after,omitempty"`
	Idleness  gpu.Idleness  `json:"idleness,omitzero"`
	Settling  time.Duration `json:"settle,omitempty"`
	Devices   []int         `json:"devices,omitempty"`
	Priority  int           `json:"priority,omitempty"`
	// Visible is the user's CUDA_VISIBLE_DEVICES, if that was set. It holds only for this computer's cards.
	Visible *string `json:"visible,omitempty"`
}

// Clone returns a copy that a run may change.
func (r *Request) Clone() Request {
	clone := *r
	clone.Instances, clone.Regions = slices.Clone(r.Instances), slices.Clone(r.Regions)
	return clone
}

// AimAt makes the request one for an instance that exists, whatever it was rented for.
func (r *Request) AimAt(instance string) {
	r.Instances, r.Types, r.MinVRAM, r.GPUs, r.Avoid, r.Regions, r.Image, r.Disk = []string{instance}, nil, 0, Range{}, nil, nil, "", 0
}

// Cards is how many cards to rent.
func (r *Request) Cards() int { return max(r.GPUs.Min, 1) }

// ExpectedDuration is the least of the bounds that the request puts on the job's running time, or 0 if there is none.
func (r *Request) ExpectedDuration() time.Duration {
	bounds := []time.Duration{r.MaxTime, r.Work}
	if r.Until != "" { // whenever the machine is found, that time of day comes within a day
		bounds = append(bounds, 24*time.Hour)
	}
	if bounds = slices.DeleteFunc(bounds, func(d time.Duration) bool { return d <= 0 }); len(bounds) == 0 {
		return 0
	}
	return slices.Min(bounds)
}

// Want is the job's request on a shared machine.
func (r *Request) Want() gpu.Want {
	cards := cmp.Or(r.GPUs, Range{1, 1})
	return gpu.Want{Min: cards.Min, Max: cards.Max, Types: r.Types, MinMemory: r.MinVRAM, Devices: r.Devices, Idleness: r.Idleness, Settle: r.Settling, Priority: r.Priority}
}

// WantHere is the job's request on this computer.
func (r *Request) WantHere() gpu.Want {
	want := r.Want()
	want.Visible = r.Visible
	return want
}

// SameMachineAs reports whether a machine that was made for the other request would do for this one.
func (r *Request) SameMachineAs(other *Request) bool {
	sameCards := slices.Equal(r.Types, other.Types) && r.MinVRAM == other.MinVRAM && r.GPUs == other.GPUs
	samePlace := slices.Equal(r.Regions, other.Regions) && slices.Equal(r.Avoid, other.Avoid)
	return sameCards && samePlace && r.Image == other.Image && r.Disk == other.Disk && r.Spot == other.Spot
}

// LeavesPaceOpen reports whether neither the user nor a deadline has chosen how fast to poll.
func (r *Request) LeavesPaceOpen() bool { return !r.Eager && !r.NeverEager && !r.HasDeadline() }
