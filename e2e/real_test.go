//go:build unix

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/sandbox"
)

func realUser(t testing.TB, machines *openSSH) *user {
	t.Helper()
	market := quickMarket()
	market.Machines = machines
	return newUser(t).withSandbox(sandbox.Options{Market: market})
}

func TestTheMainJobOnOpenSSHAndMinIOThroughNVML(t *testing.T) {
	t.Parallel()
	u := realUser(t, newOpenSSH(t, standInNVML(t, "-DOLD_DRIVER")))
	u.editConfig("stores:\n", "stores:\n  s3: {url: 's3://bucket/runs', endpoint: '"+startMinIO(t)+"', access_key: testkey, secret_key: '${SECRET}'}\n")
	tree{"train.sh": `
		echo "cards $CUDA_VISIBLE_DEVICES, resuming from ${SNIPE_RESUME_FROM:+a checkpoint}"
		if [ -z "$SNIPE_RESUME_FROM" ]; then
			head -c 20000000 /dev/urandom >weights && cksum <weights >out/sum && mv weights out/
			sleep 600
		fi
		cksum <out/weights | cmp - out/sum && echo whole >out/verdict`}.Write(t, u.dir)
	args := strings.Fields("--type 4090 --gpus 2 --max-price 2.2 --workdir . --name exp --checkpoint out --store s3 --every 300ms --then release -- sh train.sh")

	u.env = append(u.env, "SECRET=wrong-secret")
	u.snipe(2, args...).says("Store s3 failed its test")
	u.env = append(u.env, "SECRET=testsecret123")

	first := u.start(args...)
	first.await("saved: 2 file(s), 19 MiB")
	u.Market.Fail(u.Market.Instances()[1].ID)
	first.exits(0).says("verified through nvml: [1] Stand-in RTX 4090 24564 MiB, [2]", "went off while its job was running", "Restored checkpoint", "released")
	first.prints("cards GPU-1,GPU-2, resuming from \ncards GPU-1,GPU-2, resuming from a checkpoint\n")

	u.snipe(2, args...).says("exp has finished")
	u.snipe(0, strings.Fields("--type 4090 --checkpoint misspelt --store s3 --then release -- true")...).says("wrote nothing", "not released")
	u.snipe(0, "checkpoint", "restore", "back", "--store", "s3", "--name", "exp").says("3 file(s)")
	if verdict, err := os.ReadFile(u.dir + "/back/verdict"); err != nil || string(verdict) != "whole\n" {
		t.Errorf("verdict %q, %v", verdict, err)
	}
	u.wantNoBill()
}

func TestAKeyLoginAndUnhealthyCards(t *testing.T) {
	t.Parallel()
	machines := newOpenSSH(t, standInNVML(t))
	machines.password = "not the one in shadow"
	u := realUser(t, machines)
	u.editConfig("provider: autodl,", "provider: autodl, ssh_key: '"+machines.dir+"/id',")

	u.snipe(0, "--instance", "my-box", "--json", "--", "true").says(
		"card_slowed", `"cards":[{"index":2,"uuid":"GPU-2","name":"Stand-in RTX 4090","memory_total_mib":24564,"memory_used_mib":1,`,
		`"load_percent":null,"temperature_c":33,"power_w":22`)
	u.snipe(124, "--type", "4090", "--gpus", "2", "--max-retries", "2", "--", "true").says(
		"1 of 2 cards usable; GPU 0: GPU is lost; GPU 1: uncorrected ECC errors", "released", "failed earlier in this run")
	u.wantNoBill()
}

func TestALabsCardsThroughNVML(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.env = append(u.env, "LD_LIBRARY_PATH="+standInNVML(t, "-DLAB"))
	u.snipe(0, "gpus", "--json").says(`"graphics": true`, "compute mode is Prohibited", `"unified": true`, `"exclusive": true`)
	u.snipe(0, local("--gpus", "1-", "--", "echo $CUDA_VISIBLE_DEVICES")...).says("nvml").prints("GPU-2,GPU-4\n")
	u.snipe(0, local("--gpus", "1-", "--min-free", "1M", "--", "echo $CUDA_VISIBLE_DEVICES")...).prints("GPU-1,GPU-2,GPU-4\n")
}
