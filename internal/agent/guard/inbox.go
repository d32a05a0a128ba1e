package guard

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// closedFor is how long no new job is taken after a controller has been told that it may stop the machine.
const closedFor = 90 * time.Second

const requestSuffix, replySuffix = ".request", ".reply"

// request is about one job. It has one of the fields that follow Key.
type request struct {
	Boot   string          `json:"boot"`
	Folder protocol.Folder `json:"folder"`
	// Key is the key to the job's secrets, if the sender has it. The guard has lost it after a boot.
	Key []byte `json:"key,omitempty"`

	Submit   *submission         `json:"submit,omitempty"`
	Resume   bool                `json:"resume,omitempty"`
	Limits   *protocol.Limits    `json:"limits,omitempty"`
	Extend   *protocol.Extension `json:"extend,omitempty"`
	Claim    *Claim              `json:"claim,omitempty"`
	Question *question           `json:"question,omitempty"`
	End      *End                `json:"end,omitempty"`
}

// submission is what the guard needs of a new job besides its spec.
type submission struct {
	Program string         `json:"program"`
	Power   protocol.Power `json:"power"`
}

// question asks what is using the machine besides the job. Closing is set if the asker will stop the machine when the answer is nothing.
type question struct {
	Closing bool `json:"closing"`
}

type reply struct {
	Report  protocol.Report `json:"report"`
	Refusal *msg.Message    `json:"refusal,omitempty"`
}

// readInbox answers the requests. Each is deleted once its effect is saved, so a guard's death may repeat one, but loses none.
func (g *guard) readInbox(ctx context.Context) {
	entries, _ := os.ReadDir(g.folder.inbox()) // senders give up in the end
	for _, entry := range entries {
		name, isRequest := strings.CutSuffix(filepath.Join(g.folder.inbox(), entry.Name()), requestSuffix)
		if !isRequest {
			continue
		}
		var r request
		if protocol.ReadJSON(name+requestSuffix, &r) == nil && r.Boot == g.Boot {
			answer := g.answer(ctx, r)
			if ctx.Err() != nil {
				return
			}
			g.save()
			_ = protocol.WriteJSON(name+replySuffix, answer) // the sender notices
		}
		_ = os.Remove(name + requestSuffix)
	}
}

func (g *guard) answer(ctx context.Context, r request) (answer reply) {
	j := g.state.job(r.Folder)
	if j != nil && r.Key != nil {
		_ = g.keepSecrets(r.Folder, r.Key) // without them the chat hears nothing from the guard
	}
	switch {
	case r.Submit != nil:
		if err := g.admit(r.Folder, r.Key, *r.Submit); err != nil {
			answer.Refusal = msg.From(err)
		}
	case r.Question != nil:
		answer.Report = g.otherUses(ctx, r.Folder, *r.Question)
	case j == nil:
	case r.Resume:
		g.resume()
	case r.Claim != nil:
		j.Claim = r.Claim
		g.serveQueue()
	case r.Limits != nil:
		j.Limits, j.Since = *r.Limits, g.Now()
		g.publishDeadlines()
	case r.Extend != nil:
		g.state.extend(j, *r.Extend, g.Now())
		g.publishDeadlines()
	case r.End != nil && j.live():
		g.endJob(j, *r.End)
	}
	return answer
}

// otherUses reports what is using the machine besides the asking job, whose own work is over.
func (g *guard) otherUses(ctx context.Context, asker protocol.Folder, q question) protocol.Report {
	g.sense(ctx)
	s, now := g.state, g.Now()
	uses := slices.Concat(s.jobUses(asker), firstReleaseJobs(asker), g.senses.personal)
	if len(uses) == 0 {
		if q.Closing {
			s.ClosedUntil = now.Add(closedFor)
		}
		return protocol.Report{}
	}
	report := protocol.Report{Uses: uses}
	j := s.job(asker)
	if j == nil {
		return report
	}
	j.Spared, s.Idle.Uses = true, g.senses.personal
	if slices.ContainsFunc(uses, protocol.Use.Active) {
		s.Idle.restart(now)
	}
	if !j.Foreign && j.Power.CanStop() {
		report.StopsIn = s.untilStop(j, now)
	}
	return report
}
