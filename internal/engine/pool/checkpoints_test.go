package pool

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func TestDataGoesThroughTheStoreOnceBeforeTheHunt(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		data := testfiles.Tree{"set/a/x.csv": "1,2", "set/half.tmp": "kept", "set/torn.pt": "", "one [1].txt": "3"}
		data.Write(w, w.dir+"/home")
		w.market.Stage(sandbox.PathPoll, sandbox.Before(func() {
			if !slices.ContainsFunc(w.bucket.Keys(), func(key string) bool { return strings.Contains(key, "/manifests/") }) {
				w.Error("the hunt began first")
			}
		}))
		for i := range 2 {
			j := w.job("--type 4090 --store cloud --data home/set -- train 1")
			j.Data = append(j.Data, w.dir+"/home/one [1].txt:")
			if status, err := Start(w.Context(), w.env, j); status != 0 {
				w.Fatal(status, err)
			}
			union := maps.Clone(data)
			union["results/summary"] = "done"
			union[".snipe-logs/"+w.latest().ID+"-1/job.log"] = "1 "
			union.Check(w, filepath.Join(w.dir, w.market.Instances()[i].ID, "autodl-tmp"))
		}
		if said := w.transcript(); strings.Count(said, "of which 0 B had to be sent") != 2 || strings.Contains(said, "Sent ") {
			w.Error("data was sent twice, or over SSH")
		}
	})
}

func TestTheChatHearsOnceOfUploadsThatKeepFailing(t *testing.T) {
	for name, flags := range map[string]string{"attached": "", "alone": "--detach"} {
		t.Run(name, func(t *testing.T) {
			simulate(t, hosts(host(hostA)), func(w *world) {
				var down atomic.Bool
				w.machines.Transport = cutOff{w.machines.Transport, &down, "/sandbox"}
				w.afterStart(90*time.Second, func() { down.Store(true) })
				w.afterStart(20*time.Minute, func() { down.Store(false) })
				w.snipe(0, "--type 4090 --checkpoint out --store cloud "+flags+" -- train 30")
				time.Sleep(40 * time.Minute)
				w.wantChat("ssh -p", "could not be uploaded", "Job finished")
			})
		})
	}
}

func TestAJobResumesFromTheGenerationBeforeADamagedOne(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		const line = "--type 4090 --name exp --checkpoint out --store bucket --keep 2 -- train 5 1"
		w.snipe(1, line)
		manifests, _ := filepath.Glob(w.dir + "/store/exp/manifests/*")
		if len(manifests) != 2 {
			w.Fatalf("the store has %v", manifests)
		}
		w.must(os.Truncate(manifests[1], 30))
		w.snipe(1, line)
		w.wantOutput("1 2 3 4 5 CUDA out of memory\n5 CUDA out of memory\n")
		w.wantChat("ssh -p", "status 1", "ssh -p", "Generation 5 is damaged", "status 1")
	})
}
