//go:build unix

package e2e

import (
	"os"
	"testing"
)

func TestWhatAWatchRecordsIsDrawnAndLearnedFrom(t *testing.T) {
	u := sandboxUser(t)
	watch := u.start("watch", "--type", "4090,3090", "--json")
	watch.await(`"type":"poll"`)
	must(t, watch.Process.Signal(os.Interrupt))
	watch.exits(130).says(`"type":"in_stock"`, `"gpu":"RTX 4090"`)

	u.snipe(0, "history").says("sandbox", "RTX 3090")
	u.snipe(0, "history", "--type", "4090", "--timezone", "Asia/Shanghai").
		says("RTX 4090 on sandbox: ", "hours in Asia/Shanghai", "##########", "100%", "¥", "too little to rely on", "snipe watch --on sandbox --type 4090")
	u.snipe(0, "history", "--type", "4090", "--json").says(`"in_stock": 1,`)
	u.snipe(0, "bid", "--tariff", "learned", "--type", "4090", "--max-price", "0.5", "--work", "2h", "--json").
		says(`"price": 0.5,`, `"capped": true`, `"basis": "thin"`, `"length_seconds": 7200`)
	u.snipe(2, "bid", "--tariff", "learned").says("Choose one with --type")
}
