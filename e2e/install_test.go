//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/msg"
)

func TestAnInstallRunsOnceAndAgainWhenItsFileChanges(t *testing.T) {
	u := sandboxUser(t)
	tree{"r.sh": "echo first >>~/count; exit 3"}.Write(t, u.dir)
	install := `sh r.sh; echo 'export TOOL=found' >>~/.bash_profile; echo installed`
	u.snipe(3, "up", "dev", "--type", "4090", "--workdir", ".", "--install", install, "--setup", "echo setup").says("--install failed", "Setup failed with status 3")
	u.snipe(3, "-m", "dev", "--", "true")
	tree{"r.sh": "echo second >>~/count"}.Write(t, u.dir)
	u.snipe(0, "-m", "dev", "--", "echo $TOOL").prints("installed\nsetup\nfound\n")
	tree{"train.py": "edited"}.Write(t, u.dir)
	u.snipe(0, "-m", "dev", "--", "cat ~/count").prints("setup\nfirst\nfirst\nsecond\n")
}

func TestTwoJobsOnAServerDoNotInstallAtOnce(t *testing.T) {
	u, _ := labUser(t, 0, 0)
	job := append(strings.Fields("--on local --settle 0 --install"), "echo installing; until [ -e ~/go ]; do sleep 0.05; done", "--", "echo job")
	first := u.start(job...)
	first.await("installing")
	second := u.start(job...)
	second.await("Waiting for another job's --install")
	tree{"../go": ""}.Write(t, u.dir)
	first.exits(0).prints("installing\njob\n")
	second.exits(0).prints("job\n")
}

func TestALaterRunRestoresWhatTheInstallBuilt(t *testing.T) {
	u := sandboxUser(t)
	// Like a real environment, this one has its own path in its script, and a link into the system.
	tree{"make.sh": `echo building; mkdir -p env/bin; ln -s /bin/sh env/bin/sh; echo model >env/lib
		printf '#!/bin/sh\ncat "%s"\n' "$PWD/env/lib" >env/bin/tool; chmod +x env/bin/tool`}.Write(t, u.dir)
	home := u.myBox()
	job := func() *process {
		// The machine loses its disks, and the run has another folder.
		must(t, os.RemoveAll(home+"/autodl-tmp/snipe"))
		must(t, os.RemoveAll(home+"/.snipe/installs"))
		return u.snipe(0, "--instance", "my-box", "--workdir", ".", "--install", "sh make.sh", "--cache", "env", "--store", "cloud", "--", "env/bin/tool; readlink env/bin/sh")
	}
	job().says("Saved env to store cloud").prints("building\nmodel\n/bin/sh\n")
	job().says("Restored env from the store").prints("model\n/bin/sh\n")

	u.snipe(2, "--type", "4090", "--install", "true", "--cache", "env", "--", "true").says("--store")
	u.snipe(2, "--type", "4090", "--install", "true", "--cache", "./", "--store", "cloud", "--", "true").says("whole folder")
}

func TestMainlandGivesTheJobTheMachinesProxyOrAMirror(t *testing.T) {
	u := sandboxUser(t)
	job := strings.Fields("--instance my-box --mainland --store cloud --output out --install")
	job = append(job, `echo "$https_proxy" >~/seen`, "--", `mkdir -p out; date >out/r; cat ~/seen; echo "$HF_ENDPOINT,$http_proxy"`)
	proxy := "http://" + silentHost(t)
	tree{"etc/network_turbo": "export http_proxy=" + proxy + " https_proxy=" + proxy + "; echo done"}.Write(t, u.myBox())
	u.snipe(0, job...).prints(proxy + "\n," + proxy + "\n")
	must(t, os.Remove(u.myBox()+"/etc/network_turbo"))
	u.snipe(0, job...).prints(proxy + "\nhttps://hf-mirror.com,\n")
}

func TestInitOffersAutoDLsFileStorageAndTheEagerPace(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	file := filepath.Join(u.dir, "snipe.yaml")
	p := u.command("--config", file, "init")
	p.Stdin = strings.NewReader("\n\n\n\ny\n\n\ny\n")
	must(t, p.Start())
	p.exits(0).says("autodl-fs", "full speed")
	if text, _ := os.ReadFile(file); !strings.Contains(string(text), "\ndefaults:\n  eager: true\n") || !strings.Contains(string(text), "\n  store: autodl-fs\n") {
		t.Errorf("the configuration is\n%s", text)
	}
}

func TestAutoDLsFileStorageNeedsNoEntryAndMustBeMounted(t *testing.T) {
	if _, err := os.Stat("/root/autodl-fs"); err == nil {
		t.Skip("this computer has that folder")
	}
	u := sandboxUser(t)
	u.snipe(msg.StatusFailed, strings.Fields("--type 4090 --store autodl-fs --checkpoint ckpt -- true")...).says("file:///root/autodl-fs/snipe", "not mounted")
}
