package chat

import (
	"slices"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/notifier"
)

// Events are the types of the events that can be told.
var Events = []string{"acquired", "billing", "error", "finished", "gave_up", "in_stock", "lost", "notice", "report", "warning", "woke"}

// worthTelling are the notices and warnings that go to chat.
var worthTelling = []*msg.Template{
	msg.HuntAbandoned, msg.HoldExpired, msg.RunLimitNear, msg.LostKept, msg.CheckpointsFailing, msg.LeftOutAgain, msg.KeyNotRevoked, msg.FellBack,
	msg.TokenExpires, msg.TokenExpired, msg.TokenRenewed, msg.AccountUnwatched, msg.BalanceShort,
	msg.KeepsRefusing, msg.OffersGivenUp, msg.DeletesItself,
	msg.WipeNear, msg.WipeNearAnyway, msg.Renewed, msg.RenewedLeftOn, msg.NotRenewed, msg.KeyIgnored,
	msg.Cloned, msg.CloneUnused, msg.CloningGivenUp, msg.ReplacedKept,
	msg.RequeueRefused, msg.WaitsForResume, msg.OtherCardUsed, msg.BackgroundGivenUp, msg.BackgroundFailed,
	msg.InUseUntil, msg.IdleWarning, msg.KeptIdle, msg.StillInUse, msg.JobIdle, msg.JobStalled, msg.LossDiverged, msg.FirstFailure, msg.MetricNotReported, msg.RunnerGivenUp,
	msg.LimitNear, msg.MachineLimitNear,
	msg.IdleHolder, msg.RunningWhenIdle, msg.WhenIdleFailed,
}

// alarms are the warnings that someone may have to get up for.
var alarms = []*msg.Template{msg.OnDemandSoldOut, msg.DeadlineInDanger, msg.DeadlinePassed, msg.WorkOverrun, msg.UnsavedOnSpot, msg.TokenAwaited, msg.LedgerSuperseded}

func among(templates []*msg.Template, m *msg.Message) bool {
	return slices.ContainsFunc(templates, func(t *msg.Template) bool { return t.Is(m) })
}

func priorityOf(body event.Body) (priority notifier.Priority, worth bool) {
	switch body := body.(type) {
	case *event.Acquired, *event.Error, *event.Lost, *event.InStock:
		return notifier.High, true
	case *event.GaveUp, *event.Woke, *event.Report:
		return notifier.Normal, true
	case *event.Billing:
		return notifier.High, !body.Intended
	case *event.Notice:
		return notifier.Normal, among(worthTelling, body.Message)
	case *event.Warning:
		if among(alarms, body.Message) {
			return notifier.High, true
		}
		return notifier.Normal, among(worthTelling, body.Message)
	case *event.Finished:
		if body.Succeeded() || (body.Ending == event.Interrupted || body.Ending == event.TimeLimit) && body.Problem == nil {
			return notifier.Normal, true
		}
		return notifier.High, true
	}
	return "", false
}
