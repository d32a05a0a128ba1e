package daemon

import (
	"reflect"
	"sync"

	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// announcer sends the daemon's own messages to the configured channels. Being always open, it also sends what others left in the outbox.
type announcer struct {
	env     *engine.Env
	closing sync.WaitGroup

	mu       sync.Mutex
	channels []chat.Channel
	sender   *chat.Sender // nil without channels
}

func (v *announcer) use(channels []chat.Channel) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if reflect.DeepEqual(channels, v.channels) {
		return
	}
	if old := v.sender; old != nil {
		v.closing.Go(func() { old.Close(pool.ChatTimeout) })
	}
	v.channels, v.sender = channels, nil
	if len(channels) > 0 {
		v.sender = v.env.OpenChat(channels, daemonLabel, func(m *msg.Message) {
			v.env.Show(event.Event{Time: v.env.Now(), Body: &event.Warning{Message: m}})
		})
	}
}

func (v *announcer) tell(label string, e event.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.sender != nil {
		v.sender.TellAs(label, e)
	}
}

func (v *announcer) close() {
	v.use(nil)
	v.closing.Wait()
}
