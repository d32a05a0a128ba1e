//go:build unix

package e2e

import (
	"strings"
	"testing"
)

func TestWaitingForAndRetryingARun(t *testing.T) {
	u := sandboxUser(t)
	tree{"train.sh": `seq 5; echo "${#KEY}"; sleep 1; exit 3`}.Write(t, u.dir)
	u.snipe(0, strings.Fields("--name try --type 4090 --workdir . --hold 1m --env KEY=a-private-value --detach -- sh train.sh")...)
	u.snipe(3, "logs", "-f", "--tail", "100").says("1\n2\n")
	u.snipe(3, "wait", "try")
	u.snipe(0, "logs", "--tail", "2").prints("5\n15\n")

	tree{"train.sh": `echo "mended ${#KEY}"`}.Write(t, u.dir)
	u.snipe(0, "retry", "try").says("mended 15")
	u.snipe(0, "wait")
	u.snipe(2, "retry").says("nothing to retry")
	u.snipe(0, "stop", "--all")
	u.wantNoBill()
}

func TestExtendingAndStoppingAll(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(0, strings.Fields("--name one --type 4090 --max-time 1h --detach -- sleep 600")...)
	attached := u.start(strings.Fields("--name two --type 4090 --budget 5 -- sleep 600")...)
	attached.await("Job started")
	u.snipe(0, "extend", "one", "--time", "2h").says("--max-time 3h")
	u.snipe(0, "extend", "two", "--budget", "¥10").says("¥15.00")
	u.snipe(2, "extend", "two", "--time", "1h").says("--budget")
	u.snipe(2, "extend", "two").says("--time")
	u.snipe(2, "retry", "one").says("still under way")
	u.snipe(124, "wait", "one", "--timeout", "1s").says("It goes on")
	u.snipe(2, "stop", "--all", "one")
	u.snipe(0, "stop", "--all")
	attached.exits(130)
	u.wantNoBill()
	u.snipe(0, "stop", "--all").says("No run is open")
}

func TestAScheduleIsPausedAndRunByHand(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(0, "schedule", "add", "nightly", "--cron", "0 1 * * *", "--type", "4090", "--", "echo by hand")
	u.snipe(0, "schedule", "pause", "nightly").says("is paused")
	u.snipe(0, "schedule", "run", "nightly").says("by hand")
	u.snipe(0, "schedule", "list").says("paused", "succeeded")
	u.snipe(0, "schedule", "resume", "nightly").says("fires again", "01:00")
	u.snipe(2, "schedule", "pause", "nighty").says("nightly")
	u.wantNoBill()
}
