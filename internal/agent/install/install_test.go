//go:build unix

package install

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

type tree = testfiles.Tree

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWhichFilesAnInstallNames(t *testing.T) {
	home := t.TempDir()
	dir := tree{
		"requirements.txt": "numpy\n-r req/base.txt # not train.py", "req/base.txt": "-c pins.txt", "req/pins.txt": "", "my list.txt": "",
		"install.sh": "echo now run train.py\npip install -r req/pins.txt >log", "log": "", "train.py": "", "environment.yml": "",
		"ext/setup.py": "", "ext/op.cu": "", "ext/build/op.c": "", "ext/README": "", "wheels/a.whl": "",
		".venv/pyvenv.cfg": "", ".venv/bin/pip": "", "../.bashrc": "",
	}.Write(t, home+"/job")
	for text, want := range map[string]string{
		"pip install -r requirements.txt":                        "req/base.txt req/pins.txt requirements.txt",
		`pip install --requirement="my list.txt" wheels/*.whl`:   "my list.txt wheels/a.whl",
		"bash ./install.sh | tee log":                            "install.sh req/pins.txt",
		"cd req && pip install -r pins.txt":                      "req/pins.txt",
		"pip install -e './ext[dev]'":                            "ext/setup.py",
		"pip install ./ext":                                      "ext/op.cu ext/setup.py",
		"conda env update":                                       "environment.yml",
		". ~/.bashrc; . /etc/passwd; .venv/bin/pip install ext ": "",
	} {
		files := Install{Text: text, Dir: dir, Home: home}.Recipe().Files
		if got := strings.Join(slices.Sorted(maps.Keys(files)), " "); got != want {
			t.Errorf("%s names %q, want %q", text, got, want)
		}
	}
}

// run stands in for an install that writes those files in the job's folder.
func run(t *testing.T, in Install, writes tree) {
	t.Helper()
	long := time.Unix(1, 0)
	must(t, os.Chtimes(in.Dir, long, long))
	state := in.Check()
	before, err := state.Begin()
	must(t, err)
	if state.Done || in.Check().Done {
		t.Fatalf("%q counts as done before it has succeeded", in.Text)
	}
	writes.Write(t, in.Dir)
	must(t, state.Succeeded(before))
	if !in.Check().Done {
		t.Fatalf("%q does not count as done", in.Text)
	}
}

func TestAnInstallServesOtherFoldersUnlessItWroteInItsOwn(t *testing.T) {
	home := t.TempDir()
	in := func(folder, text string) Install {
		return Install{Text: text, Dir: tree{"r.txt": "numpy"}.Write(t, home+"/"+folder), Home: home, Root: home + "/.snipe"}
	}
	const global, local = "pip install -r r.txt", "wget x.whl; python -m venv .venv; .venv/bin/pip install x.whl"
	run(t, in("a", global), nil)
	if !in("b", global).Check().Done {
		t.Error("a second folder installs again")
	}
	built := tree{".venv/pyvenv.cfg": "", "x.whl": "1"}
	run(t, in("c", local), built)
	run(t, in("d", local), built)
	must(t, os.RemoveAll(home+"/d/.venv"))
	run(t, in("d", local), tree{".venv/pyvenv.cfg": "", "x.whl": "2"})
	run(t, in("e", global), nil) // another install has come between
}

func TestACacheOverTheImagesOwnFolderLeavesNoOldPackage(t *testing.T) {
	store, err := checkpoint.OpenStore(checkpoint.StoreConfig{URL: "file://" + t.TempDir()})
	must(t, err)
	home := t.TempDir()
	cacheFor := func(image, requirements string) *Cache {
		in := Install{Text: "pip install -r r.txt", Dir: tree{"r.txt": requirements}.Write(t, home+"/job"), Home: home, Root: home + "/.snipe", Caches: []string{"~/conda"}}
		return in.Check().CachesIn(store, image)[0]
	}
	built := tree{"lib/numpy-2/a": "2", "lib/same": "s", "bin/sh": "-> /bin/sh"}
	built.Write(t, home+"/conda")
	for _, requirements := range []string{"numpy", "later"} {
		_, err = cacheFor("one", requirements).Save(t.Context(), time.Now(), false, nil)
		must(t, err)
	}
	for _, other := range []*Cache{cacheFor("two", "numpy"), cacheFor("one", "scipy")} {
		if stored, err := other.Find(t.Context()); stored != nil || err != nil {
			t.Errorf("another image or recipe finds %v, %v", stored, err)
		}
	}

	must(t, os.RemoveAll(home+"/conda"))
	tree{"lib/numpy-1/a": "1", "lib/same": "s"}.Write(t, home+"/conda")
	cache := cacheFor("one", "numpy")
	stored, err := cache.Find(t.Context())
	if err != nil || stored == nil || cache.Fits(stored, false) || !cache.Fits(stored, true) {
		t.Fatal(stored, err)
	}
	must(t, cache.Restore(t.Context(), stored, nil))
	got := testfiles.Read(t, home+"/conda")
	maps.DeleteFunc(got, func(name, _ string) bool { return strings.HasPrefix(name, ".snipe-replaced-") })
	if !maps.Equal(got, built) {
		t.Errorf("the folder has %v", got)
	}
}
