//go:build unix

package e2e

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/xml"
	"image/png"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// sweptScript writes beside its code and into its results, and its score is the length of its value. With the value 0 it diverges.
const sweptScript = `mkdir -p results; [ ! -e scratch ] || exit 9; echo >scratch
printf %s "$1" >results/value
echo "epoch 1/2 loss: 2 val_acc: 0"; [ "$1" != 0 ] || { echo "epoch 2/2 loss: nan val_acc: 99"; exit; }
echo "epoch 2/2 loss: 1 val_acc: $((${#1} + $2))"`

// sweeps runs four trials with those flags, and checks their results.
func (u *user) sweeps(flags string) {
	u.Helper()
	tree{"train.sh": sweptScript}.Write(u, u.dir)
	u.snipe(0, append(strings.Fields("sweep --name s --param v=1e-4,0 --param seed=0,1 --output results --metric val_acc "+flags), "--", "sh", "train.sh", "{v}", "{seed}")...).
		says("4 succeeded")
	tree{"v=1e-4,seed=0/value": "1e-4", "v=1e-4,seed=1/value": "1e-4", "v=0,seed=0/value": "0", "v=0,seed=1/value": "0"}.Check(u, u.dir+"/results")
	u.snipe(0, "results", "s").says("1e-4  1", "5", "1e-4  0", "4", "diverged", "99")
}

func TestASweepOnAMarket(t *testing.T) {
	u := sandboxUser(t)
	const flags = "--type 4090 --machines 2 --budget 5 --workdir ."
	u.sweeps(flags)
	u.wantNoBill()
	u.snipe(0, "results", "--mean-over", "seed").says("1e-4", "2/2", "4.5", "0.7071", "0/2 diverged")
	u.snipe(0, "results", "--sort=-run", "--json").says(`"s.4"`, `"s.1"`)
	u.snipe(2, "results", "--sort", "sed").says("seed")
	u.snipe(0, "logs", "s.2").says("val_acc: 5")
	u.snipe(0, "cost", "--by", "sweep").says("s ")
	u.snipe(0, "plot", "s").says("val_acc", "v=1e-4,seed=1")

	// Only what is new runs. Its value is text to the shell, to the disk, to a spreadsheet and to a picture.
	const odd = `=$(touch x) <a>/'"`
	tree{"more.csv": "v,seed\r\n1e-4,0\r\n\"" + strings.ReplaceAll(odd, `"`, `""`) + "\",0\r\n"}.Write(t, u.dir)
	again := append(strings.Fields("sweep --name s --param-file more.csv --output results --metric val_acc "+flags), "--", "sh", "train.sh", "{v}", "{seed}")
	u.snipe(0, slices.Insert(slices.Clone(again), 1, "--dry-run")...).says("sh train.sh 1e-4 0")
	u.snipe(0, again...).says("1 of 2 trials")
	if got := testfiles.Read(t, u.dir+"/results"); len(got) != 5 || !slices.Contains(slices.Collect(maps.Values(got)), odd) {
		t.Errorf("results: %q", got)
	}
	rows, err := csv.NewReader(strings.NewReader(u.snipe(0, "results", "--csv").stdout.String())).ReadAll()
	if err != nil || len(rows) != 6 || rows[1][1] != "'"+odd {
		t.Errorf("%q, %v", rows, err)
	}
	for name, decode := range map[string]func([]byte) error{
		"a.png": func(data []byte) error { _, err := png.Decode(bytes.NewReader(data)); return err },
		"a.svg": func(data []byte) error { return xml.Unmarshal(data, new(struct{})) },
	} {
		u.snipe(0, "plot", "s", "--metric", "loss,val_acc", "--to", name)
		data, err := os.ReadFile(u.dir + "/" + name)
		must(t, cmp.Or(err, decode(data)))
	}
}

func TestASweepOnThisComputer(t *testing.T) {
	u, _ := labUser(t, 0, 20000, 0)
	u.sweeps("--on local --settle 0 --machines 2")
}

func TestASweepUnderJsub(t *testing.T) {
	u, _ := jsubUser(t)
	u.sweeps("--on hpc --settle 0")
}

func TestASweepInAJobFileAndItsRefusals(t *testing.T) {
	u := sandboxUser(t)
	tree{"sweep.yaml": "type: 4090\nparam:\n  lr: [1e-4, 0.10]\n  on: [yes, 010]\ncommand: echo {lr} {on}\n"}.Write(t, u.dir)
	u.snipe(0, "sweep", "-f", "sweep.yaml", "--dry-run").says("echo 1e-4 yes", "echo 0.10 010")
	u.snipe(2, "-f", "sweep.yaml").says("snipe sweep")
	digits := "=0,1,2,3,4,5,6,7,8,9,10"
	u.snipe(2, "sweep", "--type", "4090", "--param", "a"+digits, "--param", "b"+digits, "--param", "c"+digits, "--param", "d"+digits, "--", "true").says("14641", "--samples")
	u.snipe(2, "sweep", "--type", "4090", "--param", "a=1", "--output", "/root/out", "--", "true").says("--output")
	if orders := u.Market.Requests(sandbox.PathOrder); len(orders) > 0 {
		t.Errorf("%d orders", len(orders))
	}
}

func TestStatusShowsAJobsMetrics(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(0, "--type", "4090", "--detach", "--", `printf ' 25%%|##| 25/100 [20:00<1:00:00, 48s/it, loss=0.31]\r'; sleep 600`)
	if !eventually(func() bool {
		p := u.snipe(0, "status")
		return strings.Contains(p.stdout.String()+p.stderr.String(), "0.31")
	}) {
		t.Error("the loss was never shown")
	}
	u.snipe(0, "status").says("25/100", "loss 0.31", "1h", "¥1.")
	u.snipe(0, "stop")
	u.snipe(0, "plot").says("loss")
}
