package agent

import (
	"github.com/gpu-snipe/snipe/internal/agent/helper"
	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
)

// These have moved, and are here until the engine names them where they are.

//nolint:revive // documented where they are defined
type (
	Allowance = protocol.Allowance
	Batch     = protocol.Batch
	Facts     = protocol.Facts
	Hooks     = protocol.Hooks
	Limits    = protocol.Limits
	Line      = protocol.Line
	Notes     = protocol.Notes
	Offsets   = protocol.Offsets
	Shared    = protocol.Shared
	Spec      = protocol.Spec
	Update    = protocol.Update
	Request   = protocol.Request
	System    = host.System
)

//nolint:revive // documented where they are defined
const (
	Go         = protocol.Go
	Stop       = protocol.Stop
	Move       = protocol.Move
	KeySize    = protocol.KeySize
	LeaseTime  = protocol.LeaseTime
	NoLog      = protocol.NoLog
	PulseEvery = protocol.PulseEvery
)

//nolint:revive // documented where they are defined
var (
	Below            = protocol.Below
	BestInterval     = protocol.BestInterval
	CheckpointSource = protocol.CheckpointSource
	DiskBill         = protocol.DiskBill
	DiskWipe         = protocol.DiskWipe
	Fate             = protocol.Fate
	NotSaved         = protocol.NotSaved
	OnSharedDisk     = protocol.OnSharedDisk
	OutputName       = protocol.OutputName
	SetAside         = protocol.SetAside
	StoredAt         = protocol.StoredAt
	Main             = helper.Main
)
