package transfer

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gpu-snipe/snipe/internal/msg"
)

func TestWindowsScripts(t *testing.T) {
	dir := tree{
		"run.sh": "echo\r\n", "sub/env": "A=1\r\n", "train.py": "#!/usr/bin/python\r\n", "marked": "\ufeff#!/bin/sh\n",
		"outer.sh": "#!/bin/sh\n# bash run.sh\ncd sub && . ./env\n", "good.sh": "# \xd6\xd0\necho\n", "wide": "\xfe\xff\x00#\x00!\x00\n",
	}.Write(t, t.TempDir())
	bundle, err := Data(dir, Secrets{})
	if err != nil {
		t.Fatal(err)
	}
	layout := Layout{}
	layout.Add(bundle, ".")
	layout.Add(bundle, "/data")
	for line, want := range map[string]string{
		"bash -e run.sh":                   "run.sh",
		"conda run -n x sh 'run.sh' 1":     "run.sh",
		"bash -c 'sh run.sh'":              "run.sh",
		"/data/run.sh":                     "run.sh",
		"A=1 nohup ./train.py --lr 1":      "train.py",
		"./marked":                         "marked",
		"./wide":                           "wide",
		"pip install x; source outer.sh":   "sub/env",
		"python train.py":                  "",
		"python ./train.py run.sh":         "",
		"sh good.sh":                       "",
		"sed -i 's/\\r$//' *.sh; ./run.sh": "",
	} {
		if run, _ := layout.WindowsScripts(line); want == "" && len(run) > 0 || want != "" && (len(run) != 1 || run[0] != filepath.Join(dir, want)) {
			t.Errorf("%s: got %v, want %s", line, run, want)
		}
	}
	if _, others := layout.WindowsScripts("sh run.sh"); len(others) != 1 || others[0] != layout["/data/run.sh"] {
		t.Errorf("the others are %v", others)
	}
}

func TestOnlyAWorkDirectoryHasALimit(t *testing.T) {
	if filepath.Separator != '/' {
		t.Skip("the file would not be sparse")
	}
	dir := tree{"big": ""}.Write(t, t.TempDir())
	if err := os.Truncate(filepath.Join(dir, "big"), maxGiB<<30+1); err != nil {
		t.Skip(err)
	}
	if _, err := Workdir(dir, Secrets{}); !msg.WorkdirTooLarge.Is(err) {
		t.Errorf("got %v", err)
	}
	if _, err := Data(dir, Secrets{}); err != nil {
		t.Error(err)
	}
}

func TestPowerOff(t *testing.T) {
	bundle, err := Data(tree{
		"train.sh": "python train.py; /usr/bin/shutdown\n", "polite.sh": "# shutdown\necho shutdown later\n",
		"train.py": "# os.system('shutdown')\npool.shutdown()\n", "rude.py": "import os\nos.system(\"shutdown -h now\")\n",
	}.Write(t, t.TempDir()), Secrets{})
	if err != nil {
		t.Fatal(err)
	}
	layout := Layout{}
	layout.Add(bundle, ".")
	for line, want := range map[string]string{
		"bash train.sh": "/usr/bin/shutdown",
		"python train.py && sudo shutdown -h now": "shutdown",
		"python -u rude.py":                       "shutdown",
		"x; vastai stop instance $CONTAINER_ID":   "vastai stop",
		"bash polite.sh; python train.py --halt":  "",
	} {
		if got := layout.PowerOff(line); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
