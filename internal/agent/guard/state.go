package guard

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// folder is the guard's own.
type folder string

func folderIn(root string) folder { return folder(filepath.Join(root, "machine")) }

func (f folder) path(name string) string { return filepath.Join(string(f), name) }
func (f folder) root() string            { return filepath.Dir(string(f)) }
func (f folder) inbox() string           { return f.path("inbox") }
func (f folder) state() string           { return f.path("state.json") }

// state is what outlasts a guard's process.
type state struct {
	Boot string `json:"boot"`
	// Jobs are in the order in which they ended. The place of one that has not ended says nothing.
	Jobs []*job   `json:"jobs"`
	Idle idleness `json:"idle"`
	// Visited is set once a person has been seen logged in. They may have left files anywhere.
	Visited bool `json:"visited,omitempty"`
	// EmptyMiB is the memory that each card had in use before any job.
	EmptyMiB map[int]int `json:"empty_mib,omitempty"`
	// ClosedUntil is set once a controller has been told that it may stop the machine.
	ClosedUntil time.Time `json:"closed_until,omitzero"`
	// LimitWarned is the time of the limit that the chat was last warned of.
	LimitWarned time.Time `json:"limit_warned,omitzero"`
	// Secrets are the jobs' secrets, encrypted.
	Secrets []byte `json:"secrets,omitempty"`
}

// secrets are one job's.
type secrets struct {
	Key      []byte         `json:"key"`
	Channels []chat.Channel `json:"channels"`
}

// job is an attempt as the guard knows it. A run without a command is a job that ends at once.
type job struct {
	Folder   protocol.Folder   `json:"folder"`
	Origin   checkpoint.Origin `json:"origin"`
	Instance string            `json:"instance"`
	Lang     msg.Lang          `json:"lang"`
	// Program is the executable of its runner, which may be newer than the guard's.
	Program string         `json:"program"`
	Power   protocol.Power `json:"power"`
	// These are as in its spec.
	Hold     time.Duration `json:"hold"`
	Keep     bool          `json:"keep,omitempty"`
	Foreign  bool          `json:"foreign,omitempty"`
	Spot     bool          `json:"spot,omitempty"`
	Prepares bool          `json:"prepares,omitempty"`
	// Inherited is what a foreign job's end means for the machine, if it has taken the bill over from the first release.
	Inherited Fate `json:"inherited,omitempty"`
	// NoCards is set if the boot has no cards, or none that are fit to be read.
	NoCards bool `json:"no_cards,omitempty"`

	// AllCards is set if it has the machine's cards to itself. Otherwise it may have made a Claim, and been given Cards.
	AllCards bool     `json:"all_cards,omitempty"`
	Claim    *Claim   `json:"claim,omitempty"`
	Cards    []string `json:"cards,omitempty"`
	// Limits are what was left at Since.
	Limits protocol.Limits `json:"limits"`
	Since  time.Time       `json:"since"`
	// Binds is set if its limits are the machine's too, and Lasting if they stay so when a later job takes the machine over.
	Binds   bool `json:"binds,omitempty"`
	Lasting bool `json:"lasting,omitempty"`
	// Dormant is set on a job of an earlier boot, until a runner has learnt that its run still counts on the machine.
	Dormant bool `json:"dormant,omitempty"`
	// Yielded is set on a dormant job once it turns out that the machine's owner began this boot.
	Yielded bool `json:"yielded,omitempty"`

	Runner host.Process `json:"runner"`
	// Spared is set once the machine was found in use at the job's end.
	Spared bool `json:"spared,omitempty"`
	// End is nil while the job needs a runner.
	End *End `json:"end,omitempty"`
}

// Fate is what a job's end means for the machine.
type Fate string

// The fates.
const (
	// Stop stops the machine, unless it is in use. It then stops once it is idle.
	Stop Fate = "stop"
	// Hold stops it once it has been idle from now on.
	Hold Fate = "hold"
	// Leave changes nothing.
	Leave Fate = "leave"
	keep  Fate = "keep"
)

// End is what a runner leaves the guard with.
type End struct {
	Fate Fate `json:"fate"`
	// At is the time of a Stop, and Reason is told to the chat then, if there is one.
	At     time.Time    `json:"at,omitzero"`
	Reason *msg.Message `json:"reason,omitempty"`
	// Final is set if --then keep does not apply.
	Final bool `json:"final,omitempty"`
	// Unfit is set if the cards failed their check.
	Unfit bool `json:"unfit,omitempty"`
	// Expendable is set if the machine was made for this job, and its disk has nothing of the job's that is not in the store.
	Expendable bool `json:"expendable,omitempty"`
	// Yields is set if the machine's owner may have begun this boot. It is theirs if they turn up.
	Yields bool `json:"yields,omitempty"`
}

func (j *job) live() bool { return j.End == nil }

func (j *job) deadline() protocol.Deadline { return j.Limits.Deadline(j.Since) }

// readState returns the state as it applies to this boot.
func readState(f folder, boot string, now time.Time) *state {
	s := &state{}
	if protocol.ReadJSON(f.state(), s) != nil {
		return &state{Boot: boot}
	}
	if s.Boot != boot {
		return s.afterWake(boot, guardPost(f).lastBeat(), now)
	}
	return s
}

func (s *state) job(f protocol.Folder) *job {
	return s.last(func(j *job) bool { return j.Folder == f })
}

// last returns the last job for which the test holds, or nil.
func (s *state) last(test func(*job) bool) *job {
	for _, j := range slices.Backward(s.Jobs) {
		if test(j) {
			return j
		}
	}
	return nil
}

func (s *state) hasLiveJob() bool { return s.last((*job).live) != nil }

// owner returns the latest job that may stop the machine, or nil if the machine is not snipe's.
func (s *state) owner() *job {
	return s.last(func(j *job) bool { return (!j.Foreign || j.Inherited != "") && !j.Yielded })
}

// decider returns the latest job whose end has said what is to become of the machine, or nil.
func (s *state) decider() *job {
	return s.last(func(j *job) bool { return !j.live() && j.End.Fate != Leave && !j.Yielded })
}

// expendable reports whether the machine may be deleted if it cannot be stopped: neither another job nor a person is known to have used it.
func (s *state) expendable() bool {
	return len(s.Jobs) == 1 && s.stopsAtOnce() && s.Jobs[0].End.Expendable && !s.Visited && len(s.Idle.Uses) == 0
}

// needsGuard reports whether there is a job or a bill to look after.
func (s *state) needsGuard() bool { return s.hasLiveJob() || s.owner() != nil }

// add takes a new job on.
func (s *state) add(added *job) {
	s.Jobs = slices.DeleteFunc(s.Jobs, func(j *job) bool {
		meansNothing := !j.live() && j.Foreign && j.End.Fate == Leave
		return j.Folder == added.Folder || meansNothing
	})
	s.yield()
	// A job that joins a running one is a guest, and its limits must not stop the machine under the other.
	// Only the limits of `snipe up` always apply.
	joins := s.last(func(j *job) bool { return j.live() && !j.Dormant && !j.Folder.HasEnded() }) != nil
	added.Binds = !added.Foreign && (!joins || added.Prepares)
	for _, earlier := range s.Jobs {
		if added.Binds && !earlier.Lasting {
			earlier.Binds = false
		}
	}
	s.Jobs = append(s.Jobs, added)
}

// liftLimits frees the machine of the limits under which `snipe up` has held it so far.
func (s *state) liftLimits() {
	for _, j := range s.Jobs {
		j.Binds = j.Binds && !j.Prepares
	}
}

// extend raises a job's limits. If they apply to the machine, they already include those of the earlier jobs, which therefore stop counting.
func (s *state) extend(extended *job, extension protocol.Extension, now time.Time) {
	extended.Limits, extended.Since = extension.Limits, now
	s.Idle.NotBefore = clock.Later(s.Idle.NotBefore, now.Add(extension.StayOn))
	for _, j := range s.Jobs {
		if extended.Binds && j != extended && j.Binds && !j.live() {
			j.Binds, extended.Lasting = false, extended.Lasting || j.Lasting
		}
	}
}

// yield gives up control of a boot that the machine's owner may have begun, now that someone has turned up on it.
func (s *state) yield() {
	if s.last(func(j *job) bool { return !j.live() && j.End.Yields }) == nil {
		return
	}
	for _, j := range s.Jobs {
		j.Yielded = j.Dormant && !j.live()
	}
}

// end records a job's end, with the user's wishes applied to it.
func (s *state) end(ended *job, end End, now time.Time) {
	switch {
	case ended.Keep && !end.Final && end.Fate != Leave:
		end.Fate = keep
	case ended.Inherited != "":
		end.Fate = ended.Inherited
	case ended.Foreign:
		end.Fate = Leave
	}
	ended.End, ended.NoCards = &end, ended.NoCards || end.Unfit
	if end.Fate != Stop || s.Idle.Since.IsZero() {
		s.Idle.restart(now)
	}
	s.Idle.JoblessSince = now
	if !ended.Dormant { // an earlier boot's job does not overrule one of this boot
		s.Jobs = append(slices.DeleteFunc(s.Jobs, func(j *job) bool { return j == ended }), ended)
	}
}

// limit returns when the machine has to stop whatever is going on, and whose limit that is.
func (s *state) limit() (first protocol.Deadline, whose *job) {
	for _, j := range s.Jobs {
		if j.Binds && !j.Dormant && first.Earlier(j.deadline()) != first {
			first, whose = j.deadline(), j
		}
	}
	return first, whose
}

// deadlineOf returns when a job has to have ended.
func (s *state) deadlineOf(j *job) protocol.Deadline {
	limit, _ := s.limit()
	return j.deadline().Earlier(limit)
}
