//go:build linux

package e2e

import (
	"fmt"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/chatbots"
)

// BenchmarkChat has a daemon serve its page and listen to both services. It reports the memory of the idle daemon after a minute,
// and then the time from a command's arrival to that of its first answer.
func BenchmarkChat(b *testing.B) {
	u := newUser(b).withSandbox(sandbox.Options{Market: quickMarket()})
	u.snipe(0, "--type", "4090", "--", "seq 1000; echo epoch 1 loss: 2; echo epoch 2 loss: 1")
	telegram := &chatbots.Telegram{}
	server := httptest.NewServer(telegram)
	defer server.Close()
	u.editConfig("notify:\n", fmt.Sprintf("jobs: {train: {type: 4090, command: 'true'}}\nnotify:\n  phone: {kind: telegram, url: %s/bot%s, to: 1, allow: [1]}\n", server.URL, chatbots.TelegramToken))
	feishu := u.scanFeishu()
	daemon := u.start("daemon", "--listen", "0")
	daemon.await("from channel phone")
	daemon.await("from channel feishu-app")
	time.Sleep(time.Minute)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", daemon.Process.Pid))
	must(b, err)
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(`VmRSS:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	must(b, err)

	var times []float64
	timed := func(outbox *chatbots.Outbox, write func()) {
		before, began := len(outbox.Sent()), time.Now()
		write()
		if !eventually(func() bool { return len(outbox.Sent()) > before }) {
			b.Fatalf("no answer:\n%s", &daemon.stderr)
		}
		times = append(times, outbox.Sent()[before].At.Sub(began).Seconds()*1000)
		time.Sleep(2 * time.Second) // for a picture or a second answer, and for the service's quota
	}
	for b.Loop() {
		for _, text := range []string{"status", "logs", "plot", "run train"} {
			timed(&telegram.Outbox, func() { telegram.Write(chatbots.TelegramMessage{From: 1, Text: text}) })
			timed(&feishu.Outbox, func() {
				feishu.Write(b.Context(), chatbots.FeishuMessage{ID: fmt.Sprint(len(times)), From: chatbots.FeishuOwner, Text: text})
			})
		}
	}
	slices.Sort(times)
	b.ReportMetric(kib/1024, "idle-MiB")
	b.ReportMetric(times[len(times)/2], "median-ms")
	b.ReportMetric(times[len(times)-1], "worst-ms")
	must(b, daemon.Process.Signal(os.Interrupt))
	daemon.exits(0)
}
