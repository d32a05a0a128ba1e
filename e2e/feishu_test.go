//go:build unix

package e2e

import (
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/testkit/chatbots"
)

// scanFeishu gives the user a bot, as the scan of the code does.
func (u *user) scanFeishu() *chatbots.Feishu {
	feishu := &chatbots.Feishu{}
	server := httptest.NewServer(feishu)
	u.Cleanup(server.Close)
	u.Cleanup(feishu.HangUp)
	if said := u.snipe(0, "notify", "feishu", "--server", server.URL, "--lang", "en").says("█", "Scan this", "takes commands"); strings.Contains(said.stderr.String(), chatbots.FeishuSecret) {
		u.Error("the app's secret was shown")
	}
	return feishu
}

func TestAFeishuBotIsMadeByAScanAndObeysItsOwner(t *testing.T) {
	u := sandboxUser(t)
	u.editConfig("keep_awake:", `jobs:
  train: {type: 4090, hold: 0, env: [KEY=a-private-value], command: "echo epoch 1 loss: 2; echo epoch 2 loss: 1; echo key $KEY; sleep 600"}
keep_awake:`)
	feishu, ctx := u.scanFeishu(), t.Context()
	daemon := u.start("daemon", "--listen", "off")
	hears := func(words string) chatbots.Sent {
		t.Helper()
		if !eventually(func() bool { return len(feishu.With(words)) > 0 }) {
			t.Fatalf("no message has %q: %+v\n%s", words, feishu.Sent(), &daemon.stderr)
		}
		return feishu.With(words)[0]
	}

	// These wait on the service until the daemon has connected.
	feishu.Write(ctx, chatbots.FeishuMessage{ID: "1", From: chatbots.FeishuOwner, Text: "stop all", Age: time.Hour})
	feishu.Write(ctx, chatbots.FeishuMessage{ID: "2", From: "ou_stranger", Text: "help"})
	feishu.Write(ctx, chatbots.FeishuMessage{ID: "3", From: chatbots.FeishuOwner, Text: "help", InGroup: true})
	hears("was sent 1h ago")

	feishu.RevokeToken()
	for range 2 {
		feishu.Write(ctx, chatbots.FeishuMessage{ID: "4", From: chatbots.FeishuOwner, Text: "run train", InGroup: true, Mentions: true})
	}
	quote := hears("an hour")
	feishu.HangUp()
	feishu.Press(ctx, chatbots.FeishuOwner, quote.Buttons["Yes"])
	got := hears("Got 1 × RTX 4090")
	eventually(func() bool { return strings.Contains(u.snipe(0, "logs").stdout.String(), "key") })
	feishu.Press(ctx, chatbots.FeishuOwner, hears("Started as").Buttons["Log"])
	hears("key ***")
	feishu.Write(ctx, chatbots.FeishuMessage{ID: "5", From: chatbots.FeishuOwner, Text: "停止 train"})
	hears("已停止")
	u.wantNoBill()
	feishu.Write(ctx, chatbots.FeishuMessage{ID: "6", From: chatbots.FeishuOwner, Text: "曲线"})
	if !eventually(func() bool {
		return slices.ContainsFunc(feishu.Sent(), func(sent chatbots.Sent) bool { return sent.Picture })
	}) {
		t.Errorf("no picture has come: %+v", feishu.Sent())
	}

	if quote.To != "oc_group" || got.To != chatbots.FeishuOwner || len(feishu.With("an hour")) != 1 || len(feishu.With("stop all")) != 1 || feishu.Unacknowledged() > 0 {
		t.Errorf("%d events are not acknowledged, and the bot has sent %+v", feishu.Unacknowledged(), feishu.Sent())
	}
	must(t, daemon.Process.Signal(os.Interrupt))
	if log := daemon.exits(0).says("Ignoring ou_stranger").stderr.String(); strings.Contains(log, chatbots.FeishuSecret) || strings.Contains(log, "secret-ticket") {
		t.Errorf("the log has a secret:\n%s", log)
	}
	u.snipe(0, "notify", "feishu", "--forget")
	if listed := u.snipe(0, "notify", "test").stdout.String(); strings.Contains(listed, "feishu-app") {
		t.Error(listed)
	}
}
