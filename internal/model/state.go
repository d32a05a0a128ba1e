package model

import "slices"

// State is all that the ledger knows of a run: its attempts, and the pool that serves it.
type State struct {
	Run
	Attempts []*Attempt
	Pool     Pool
}

// Attempt returns the latest attempt, or nil.
func (s *State) Attempt() *Attempt { return last(s.Attempts) }

// Live returns the lease that the run is on, or nil.
func (s *State) Live() *Lease { return s.Pool.Live() }

// LeaseOf returns the lease that an attempt was made on, or nil if the attempt is nil.
func (s *State) LeaseOf(a *Attempt) *Lease {
	if a == nil {
		return nil
	}
	return lastMatch(s.Pool.Leases, func(l *Lease) bool { return l.Number == a.Lease })
}

// AttemptOn returns the run's last attempt on a lease, or nil.
func (s *State) AttemptOn(l *Lease) *Attempt {
	return lastMatch(s.Attempts, func(a *Attempt) bool { return a.Lease == l.Number })
}

// LastAttempt returns the last attempt that matches, or nil.
func (s *State) LastAttempt(matches func(*Attempt, *Lease) bool) *Attempt {
	return lastMatch(s.Attempts, func(a *Attempt) bool { return matches(a, s.LeaseOf(a)) })
}

// LastWorked returns the last attempt whose job began, or may have while nobody watched. It returns nil if there is none.
func (s *State) LastWorked() *Attempt {
	if s.EndedBy(Unseen) {
		return s.Attempt()
	}
	return lastMatch(s.Attempts, func(a *Attempt) bool { return a.JobStarted })
}

// At reports whether the latest attempt is in that state, on a lease that is ready for it.
func (s *State) At(state AttemptState) bool {
	return s.Live() != nil && s.Live().State == Ready && s.Attempt().State == state
}

// BeforeJob reports whether the run is on a lease whose job has yet to be told to begin.
func (s *State) BeforeJob() bool {
	return s.Live() != nil && (s.Live().State.Starting() || s.At(Staging))
}

// HasSaved reports whether any attempt has saved a checkpoint.
func (s *State) HasSaved() bool {
	return slices.ContainsFunc(s.Attempts, func(a *Attempt) bool { return !a.LastCheckpoint.IsZero() })
}

// StatusUnknown reports whether the job's real work ran in the background, where its exit status could not be had.
func (s *State) StatusUnknown() bool {
	a := s.Attempt()
	return a != nil && a.Result != nil && a.Result.StatusUnknown
}

// NextAttempt returns the number of the run's next attempt.
func (s *State) NextAttempt() int {
	if a := s.Attempt(); a != nil {
		return a.Number + 1
	}
	return 1
}

// Assign adds a lease to the pool, and gives the run an attempt of the same number on it.
func (s *State) Assign(l *Lease) *Attempt {
	a := &Attempt{Number: l.Number, Lease: l.Number, State: Assigned}
	s.Pool.Leases, s.Attempts = append(s.Pool.Leases, l), append(s.Attempts, a)
	return a
}

// MoveLease changes a lease's state. Once the lease is of no more use to its attempt, that is given its final state too.
func (s *State) MoveLease(l *Lease, next LeaseState) error {
	if err := leaseMoves.apply("a lease", &l.State, next); err != nil {
		return err
	}
	a := s.AttemptOn(l)
	over := next == Idle || next == Retained || next == Closed
	if a == nil || !over || a.State.Final() {
		return nil
	}
	return a.MoveTo(a.finalState(l))
}

// Folder names an attempt's folder on its machine, and its log on this computer.
func (s *State) Folder(a *Attempt) string {
	if s.Job.IsTrial() {
		return TrialFolder(s.ID, a.Lease)
	}
	return s.LeaseOf(a).Folder(s.Pool.ID)
}

func last[T any](all []*T) *T { return lastMatch(all, func(*T) bool { return true }) }

func lastMatch[T any](all []*T, matches func(*T) bool) *T {
	for _, item := range slices.Backward(all) {
		if matches(item) {
			return item
		}
	}
	return nil
}

// MayBeRetried reports whether the run is a job of its own that has ended without success.
func (s *State) MayBeRetried() bool {
	j := &s.Job
	return s.Outcome != nil && !s.Outcome.Succeeded() && j.InSweep.ID == "" && j.Up == nil && j.Fetches == "" && !j.Renews && j.Rehearses == nil
}
