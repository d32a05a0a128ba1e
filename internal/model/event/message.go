package event

import "github.com/gpu-snipe/snipe/internal/msg"

// Notice is a step worth a line.
type Notice struct{ *msg.Message }

func (*Notice) Type() string                { return "notice" }
func (e *Notice) Text(lang msg.Lang) string { return e.In(lang) }

// Warning is trouble that does not end the run.
type Warning struct{ *msg.Message }

func (*Warning) Type() string                { return "warning" }
func (e *Warning) Text(lang msg.Lang) string { return e.In(lang) }

// Error is trouble that ends the run.
type Error struct{ *msg.Message }

func (*Error) Type() string                { return "error" }
func (e *Error) Text(lang msg.Lang) string { return e.In(lang) }

// GaveUp ends a hunt that reached its limit.
type GaveUp struct{ *msg.Message }

func (*GaveUp) Type() string                { return "gave_up" }
func (e *GaveUp) Text(lang msg.Lang) string { return e.In(lang) }

// Lost is a machine that went away under its job.
type Lost struct{ *msg.Message }

func (*Lost) Type() string                { return "lost" }
func (e *Lost) Text(lang msg.Lang) string { return e.In(lang) }
