package event

import "github.com/gpu-snipe/snipe/internal/msg"

// Choice is what a run with a deadline is to be on.
type Choice string

// The choices.
const (
	Wait     Choice = "wait"
	Spot     Choice = "spot"
	OnDemand Choice = "on_demand"
)

// Plan is a new choice of a run with a deadline.
type Plan struct {
	Choice     Choice       `json:"choice"`
	Reason     *msg.Message `json:"reason"`
	Done       Seconds      `json:"done_seconds"`
	Slack      Seconds      `json:"slack_seconds"`
	Changeover Seconds      `json:"changeover_seconds"`
}

func (*Plan) Type() string { return "plan" }
func (e *Plan) Text(lang msg.Lang) string {
	return msg.Planned.With("reason", e.Reason, "done", e.Done.Duration(), "slack", max(e.Slack, 0).Duration(), "changeover", e.Changeover.Duration()).In(lang)
}
