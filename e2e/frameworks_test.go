//go:build unix

package e2e

// The examples and real frameworks' files, on the CPU. All but the first test need SNIPE_TEST_PYTHON
// to name a Python that has the framework. Nothing is downloaded.

import (
	"archive/zip"
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func TestEveryExamplePassesADryRun(t *testing.T) {
	u := sandboxUser(t)
	must(t, os.CopyFS(u.dir, os.DirFS("../examples")))
	jobs, _ := filepath.Glob(u.dir + "/*/job.yaml")
	if len(jobs) == 0 {
		t.Fatal("there are no examples")
	}
	for _, job := range jobs {
		u.snipe(0, "-f", job, "--dry-run").says("Will send", "RTX 4090")
	}
	u.wantNoBill()
}

// wrapper stands in for python. It runs a script as it is, offline, and carries out the [trouble] that waits beside it.
const wrapper = `
import glob, json, os, pathlib, runpy, signal, sys, time

def offline(event, args):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise OSError("the tests use no network")
sys.addaudithook(offline)

here, trouble = pathlib.Path(__file__).parent, {}
if (here / "trouble").exists():
    trouble = json.loads((here / "trouble").read_text())
    (here / "trouble").unlink()

def pause(name):
    (here / "pausing").write_text(os.environ["SNIPE_CHECKPOINT_DIR"])
    (here / "pausing").rename(here / name)
    while not (here / "go").exists():
        time.sleep(0.02)
    (here / "go").unlink()

class Archive:
    "Pauses a save with some of its tensors written."
    def __init__(self, archive):
        self.archive = archive
    def __getattr__(self, name):
        return getattr(self.archive, name)
    def write_record(self, name, *args):
        if name == "data/3":
            pause("amid")
        self.archive.write_record(name, *args)

if trouble.get("Save"):
    import torch
    save, write, saves = torch.save, torch.serialization._save, 0
    def troubled(*args, **kwargs):
        global saves
        saves += bool(glob.glob(os.path.join(glob.escape(os.environ["SNIPE_CHECKPOINT_DIR"]), trouble["After"])))
        if saves == trouble["Save"]:
            (here / "pid").write_text(str(os.getpid()))
            pause("before")
            torch.serialization._save = lambda obj, archive, *rest: write(obj, Archive(archive), *rest)
        save(*args, **kwargs)
    torch.save = troubled
    signal.signal(signal.SIGINT, signal.default_int_handler)

sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
if trouble.get("AtEnd"):
    pause("end")
`

// trouble says where the job's next start waits for the test.
type trouble struct {
	// Save counts the calls of torch.save from when the glob After matches in the checkpoint folder.
	// That call waits "before" it begins, and "amid" its tensors.
	Save  int
	After string
	// AtEnd waits at the "end", when the script is through.
	AtEnd bool
}

// student is a user with a Python.
type student struct {
	*user
	// tools holds python, and a pip that does nothing.
	tools string
}

func newStudent(t *testing.T, modules ...string) *student {
	t.Helper()
	python := os.Getenv("SNIPE_TEST_PYTHON")
	if python == "" {
		lacking(t, "SNIPE_TEST_PYTHON is not set")
	}
	s := &student{vastUser(t), t.TempDir()}
	tree{
		"wrapper.py": wrapper,
		"pip":        "#!/bin/sh\n",
		"python": "#!/bin/sh\nexport OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 TOKENIZERS_PARALLELISM=false CUDA_VISIBLE_DEVICES= HF_HUB_OFFLINE=1 YOLO_OFFLINE=true\n" +
			"export " + shell.Quote("YOLO_CONFIG_DIR="+s.tools, "MPLCONFIGDIR="+s.tools) + "\nexec " + shell.Quote(python, s.tools+"/wrapper.py") + ` "$@"` + "\n",
	}.Write(t, s.tools)
	const listMissing = "import importlib.util, sys\nprint(*(name for name in sys.argv[1:] if not importlib.util.find_spec(name)), end='')"
	switch missing := s.script(listMissing, append(modules, "torch")...); missing {
	case "":
	case "ultralytics": // CI does not install it
		t.Skipf("%s lacks %s", python, missing)
	default:
		lacking(t, python+" lacks "+missing)
	}
	return s
}

// python runs in dir, without snipe, and returns what it printed.
func (s *student) python(dir string, env []string, args ...string) string {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), 5*time.Minute)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, s.tools+"/python", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, slices.Concat(s.env, env), &stderr
	out, err := cmd.Output()
	if err != nil {
		s.Fatalf("python %q: %v\n%s%s", args, err, out, &stderr)
	}
	return string(out)
}

func (s *student) script(text string, args ...string) string {
	s.Helper()
	tree{"script.py": text}.Write(s, s.tools)
	return s.python(s.dir, nil, append([]string{s.tools + "/script.py"}, args...)...)
}

func (s *student) plan(next trouble) {
	s.Helper()
	text, err := json.Marshal(next)
	must(s, err)
	tree{"trouble": string(text)}.Write(s, s.tools)
}

// training is an example that runs on spot machines.
type training struct {
	*student
	*process
	name string
	// outbidOn is the host that the job has last lost.
	outbidOn int
}

func (s *student) train(example string, env []string, flags ...string) *training {
	s.Helper()
	must(s, os.CopyFS(filepath.Join(s.dir, example), os.DirFS("../examples/"+example)))
	args := []string{"-f", example + "/job.yaml", "--spot", "--max-price", "0.3", "--store", "cloud", "--every", "300ms", "--hold", "0"}
	for _, entry := range append(env, "PATH="+s.tools+":"+os.Getenv("PATH")) {
		args = append(args, "--env", entry)
	}
	p := s.start(append(args, flags...)...)
	s.Cleanup(func() {
		if testing.Verbose() {
			s.Logf("%s%s", &p.stdout, &p.stderr)
		}
	})
	return &training{student: s, process: p, name: example}
}

// reaches waits until the job waits at that place, and returns its checkpoint folder.
func (r *training) reaches(place string) string {
	r.Helper()
	var dir []byte
	thereOrFailed := func() bool {
		dir, _ = os.ReadFile(filepath.Join(r.tools, place)) // it is not there yet
		return len(dir) > 0 || strings.Contains(r.stderr.String(), "Job failed with status 1 after")
	}
	// Importing a framework can take a minute.
	if !eventually(thereOrFailed) {
		eventually(thereOrFailed)
	}
	if len(dir) == 0 {
		r.Fatalf("the job never got to %q:\n%s%s", place, &r.stdout, &r.stderr)
	}
	return string(dir)
}

// leave forgets that the job has reached that place. The job goes on only when it finds the file "go".
func (r *training) leave(place string) {
	r.Helper()
	must(r.user, os.Remove(filepath.Join(r.tools, place)))
}

// stored returns the newest checkpoint in the store, if there is one.
func (r *training) stored() tree {
	dir := r.TempDir()
	defer os.RemoveAll(dir)
	_ = r.command("checkpoint", "restore", dir, "--store", "cloud", "--name", r.name).Run() // If it fails, the folder is empty.
	return testfiles.Read(r.user, dir)
}

// awaitStored waits until the store has these files as they are in dir.
func (r *training) awaitStored(dir string, names ...string) {
	r.Helper()
	want := testfiles.Read(r.user, dir)
	if !eventually(func() bool {
		time.Sleep(200 * time.Millisecond)
		got := r.stored()
		return !slices.ContainsFunc(names, func(name string) bool { return want[name] == "" || got[name] != want[name] })
	}) {
		r.Fatalf("%q never reached the store:\n%s%s", names, &r.stdout, &r.stderr)
	}
}

func (r *training) machine() sandbox.VastInstance {
	r.Helper()
	instances := r.Vast.Instances()
	at := slices.IndexFunc(instances, sandbox.VastInstance.Billing)
	if at < 0 {
		r.Fatalf("no machine is on: %+v", instances)
	}
	return instances[at]
}

// lose takes the machine away by a higher bid while the job waits at that place.
func (r *training) lose(place string, next trouble) {
	r.Helper()
	r.plan(next)
	r.leave(place)
	host := r.machine().Host
	if r.outbidOn != 0 { // only two hosts are cheap enough, so the job goes back and forth
		r.Vast.Rival(r.outbidOn, 0)
	}
	r.Vast.Rival(host, 900)
	r.outbidOn = host
}

// members counts what an archive holds, or returns -1 if it is cut off.
func members(t testing.TB, path string) int {
	t.Helper()
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		t.Fatalf("%s has not been begun: %v", path, err)
	}
	archive, err := zip.OpenReader(path)
	if err != nil {
		return -1
	}
	defer archive.Close()
	return len(archive.File)
}

// wantUnbrokenResult runs the example once more, without snipe, and compares a file of the results byte for byte.
func (r *training) wantUnbrokenResult(name string, env []string) {
	r.Helper()
	r.plan(trouble{})
	dir := r.TempDir()
	r.python(dir, env, filepath.Join(r.dir, r.name, "train.py"))
	want, got := testfiles.Read(r.user, dir+"/results")[name], testfiles.Read(r.user, filepath.Join(r.dir, r.name, "results"))[name]
	if want == "" || got != want {
		r.Errorf("%s (%d bytes) differs from an unbroken run's (%d bytes)", name, len(got), len(want))
	}
}

func TestPyTorchKilledFiveTimesEndsAsIfUnbroken(t *testing.T) {
	s, env := newStudent(t), []string{"EPOCHS=12"}
	// Each start saves two epochs, and meets its end at the third.
	first, later := trouble{Save: 2, After: "last.pt"}, trouble{Save: 3, After: "last.pt"}
	s.plan(first)
	r := s.train("pytorch", env, "--restarts", "3")
	var whole int
	beforeASave := func() string {
		dir := r.reaches("before")
		r.awaitStored(dir, "last.pt")
		whole = members(t, dir+"/last.pt")
		return dir
	}
	amidASave := func() string {
		beforeASave()
		r.leave("before")
		tree{"go": ""}.Write(t, s.tools)
		dir := r.reaches("amid")
		if n := members(t, dir+"/last.pt"); n >= 0 {
			t.Fatalf("last.pt is not cut off: it has %d members", n)
		}
		return dir
	}
	kill := func(place string, signal syscall.Signal, next trouble) {
		r.plan(next)
		pid, err := strconv.Atoi(testfiles.Read(t, s.tools)["pid"])
		must(t, err)
		r.leave(place)
		must(t, syscall.Kill(pid, signal))
	}

	beforeASave()
	r.lose("before", later)

	amidASave()
	r.await("last.pt (its archive is cut off)") // the agent has had its chance to spoil the store
	r.lose("amid", later)

	dir := amidASave()
	kill("amid", syscall.SIGKILL, later)

	amidASave()
	kill("amid", syscall.SIGINT, later)

	beforeASave()
	var setAside []int
	files, _ := filepath.Glob(dir + "/.snipe-*/last.pt")
	for _, file := range files {
		setAside = append(setAside, members(t, file))
	}
	if slices.Sort(setAside); len(setAside) != 2 || setAside[0] != -1 || setAside[1] <= 0 || setAside[1] >= whole {
		t.Errorf("the files set aside have %v of %d members; want one that is cut off, and one that is valid but short", setAside, whole)
	}
	kill("before", syscall.SIGKILL, trouble{})

	r.exits(0).says("was outbid", "restart 1 of 3", "Incomplete, and moved to", "restart 2 of 3", "Incomplete, and moved to", "it lacks the tensor", "restart 3 of 3",
		"resuming after epoch 2\n", "resuming after epoch 4\n", "resuming after epoch 6\n", "resuming after epoch 8\n", "resuming after epoch 10\n", "epoch 12/12")
	r.wantUnbrokenResult("model.pt", env)
	if r.vastBills() {
		t.Errorf("the account holds %+v", r.Vast.Instances())
	}
}

// tinyModel writes a language model and its tokenizer to the folder "tiny".
const tinyModel = `
import tokenizers, transformers
letters = {chr(i): i for i in range(128)}
tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(letters, [], unk_token="?"))
transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="\0").save_pretrained("tiny")
config = transformers.GPT2Config(vocab_size=128, n_positions=64, n_embd=16, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0)
transformers.GPT2LMHeadModel(config).save_pretrained("tiny")
`

func TestTrainerResumesFromItsLastWholeFolder(t *testing.T) {
	s := newStudent(t, "transformers", "accelerate")
	s.script(tinyModel)
	env := []string{"MODEL=" + s.dir + "/tiny", "STEPS=40", "SAVE_STEPS=10"}
	s.plan(trouble{Save: 1, After: "checkpoint-20/optimizer.pt"})
	r := s.train("trainer", env)
	r.awaitStored(r.reaches("before"), "checkpoint-10/trainer_state.json")
	r.await("checkpoint-20 (it lacks trainer_state.json)")
	r.lose("before", trouble{AtEnd: true})

	r.awaitStored(r.reaches("end"), "checkpoint-40/trainer_state.json")
	r.lose("end", trouble{})
	r.exits(0)
	if logged := strings.Count(r.stdout.String(), "'grad_norm'"); logged != 5 {
		t.Errorf("the loss was logged %d times, want at steps 10, 20, 20, 30 and 40:\n%s", logged, &r.stdout)
	}
	r.wantUnbrokenResult("model.safetensors", env)
}

func TestLightningResumesFromItsLastCheckpoint(t *testing.T) {
	s := newStudent(t, "lightning")
	s.plan(trouble{Save: 2, After: "last.ckpt"}) // the second epoch has written best.ckpt, which is thus the newer
	r := s.train("lightning", []string{"EPOCHS=4"})
	r.awaitStored(r.reaches("before"), "last.ckpt", "best.ckpt")
	r.lose("before", trouble{AtEnd: true})

	r.awaitStored(r.reaches("end"), "last.ckpt", "best.ckpt")
	r.lose("end", trouble{})
	r.exits(0).says("epoch 1/4", "Restored all states", "out/last.ckpt", "epoch 2/4", "epoch 4/4", "Restored all states")
	if names := slices.Sorted(maps.Keys(r.stored())); !slices.Equal(names, []string{"best.ckpt", "last.ckpt"}) || strings.Count(r.stdout.String(), "epoch 1/4") != 1 {
		t.Errorf("the store has %q after\n%s", names, &r.stdout)
	}
	if members(t, s.dir+"/lightning/results/model.pt") < 0 {
		t.Error("the model is cut off")
	}
}

// tinyImages writes a data set of squares, and the font that Ultralytics would otherwise download.
const tinyImages = `
import os, pathlib, shutil, matplotlib
from PIL import Image
for folder in "images", "labels":
    os.makedirs("squares/" + folder)
for i in range(4):
    image = Image.new("RGB", (64, 64))
    image.paste((255, 60 * i, 0), (16, 16, 48, 48))
    image.save(f"squares/images/{i}.png")
    pathlib.Path(f"squares/labels/{i}.txt").write_text("0 0.5 0.5 0.5 0.5\n")
pathlib.Path("squares/data.yaml").write_text("train: images\nval: images\nnames: [square]\n")
settings = os.environ["YOLO_CONFIG_DIR"] + "/Ultralytics"
os.makedirs(settings)
shutil.copy(matplotlib.get_data_path() + "/fonts/ttf/DejaVuSans.ttf", settings + "/Arial.ttf")
`

func TestUltralyticsResumesAndKnowsAFinishedRun(t *testing.T) {
	const last, best = "train/weights/last.pt", "train/weights/best.pt"
	s := newStudent(t, "ultralytics")
	s.script(tinyImages)
	s.plan(trouble{Save: 1, After: "train/args.yaml"})
	r := s.train("ultralytics", []string{"MODEL=yolo11n.yaml", "DATA=" + s.dir + "/squares/data.yaml", "EPOCHS=3", "IMGSZ=64"})
	r.awaitStored(r.reaches("before"), "train/args.yaml")
	r.lose("before", trouble{Save: 1, After: last})

	r.awaitStored(r.reaches("before"), last, best)
	r.lose("before", trouble{AtEnd: true})

	r.awaitStored(r.reaches("end"), last, best, "train/results.csv")
	r.lose("end", trouble{})
	r.exits(0).says("from epoch 2 to 3 total epochs", "training had already finished")
	if results := testfiles.Read(t, s.dir+"/ultralytics/results"); results["best.pt"] == "" || !strings.Contains(results["results.csv"], "\n3,") {
		t.Errorf("the results are %q, with\n%s", slices.Sorted(maps.Keys(results)), results["results.csv"])
	}
}

// specimens writes pairs of folders: NAME/whole, and NAME/torn-HOW for each way in which the next save may be caught.
const specimens = tinyModel + `
import os, shutil, h5py, numpy, safetensors.torch, torch
import torch.distributed.checkpoint as dcp

def at(path):
    os.makedirs(os.path.dirname("cases/" + path), exist_ok=True)
    return "cases/" + path

def truncate(case, name):
    whole = open(at(f"{case}/whole/{name}"), "rb").read()
    for how, size in ("empty", 0), ("begun", 20), ("half", len(whole) // 2), ("nearly", len(whole) - 1):
        with open(at(f"{case}/torn-{how}/{name}"), "wb") as f:
            f.write(whole[:size])

def interrupt(state, path, member, **options):
    write = torch.serialization._save
    class Archive:
        def __init__(self, archive):
            self.archive = archive
        def write_record(self, name, *args):
            if name == member:
                raise KeyboardInterrupt
            self.archive.write_record(name, *args)
    torch.serialization._save = lambda obj, archive, *rest: write(obj, Archive(archive), *rest)
    try:
        torch.save(state, path, **options)
        raise SystemExit("the save has no " + member)
    except KeyboardInterrupt:
        torch.serialization._save = write

tensors = {str(i): torch.randn(64, 64) for i in range(300)}
base = torch.randn(4096)
shared = {"a": base, "b": base[5:], "c": torch.empty(0), "7": base.view(64, 64), "d": torch.ones(9, dtype=torch.bfloat16), "e": base}
for case, state, last, options in [
    ("torch", tensors, 299, {}),
    ("torch-shared", shared, 2, {}),
    ("torch-protocol4", tensors, 299, {"pickle_protocol": 4}),
    ("torch-module", {"model": torch.nn.Linear(9, 9), "numpy": numpy.random.get_state(), "set": {1, 2}, "big": 1 << 80}, 1, {}),
]:
    torch.save(state, at(case + "/whole/last.pt"), **options)
    truncate(case, "last.pt")
    for how, member in ("pickle", "data.pkl"), ("first", "data/0"), ("last", f"data/{last}"):
        interrupt(state, at(f"{case}/torn-interrupted-{how}/last.pt"), member, **options)
torch.save(tensors, at("torch-legacy/whole/last.pt"), _use_new_zipfile_serialization=False)
truncate("torch-legacy", "last.pt")
script = torch.jit.trace(torch.nn.Linear(64, 64), torch.ones(64))
script.save(at("torchscript/whole/model.pt"))
truncate("torchscript", "model.pt")

safetensors.torch.save_file(tensors, at("safetensors/whole/model.safetensors"), {"format": "pt"})
truncate("safetensors", "model.safetensors")

for case, libver in ("h5py", None), ("h5py-earliest", "earliest"), ("h5py-latest", "latest"):
    with h5py.File(at(case + "/whole/model.h5"), "w", libver=libver) as f:
        f["a"] = numpy.ones(9999)
        shutil.copy(f.filename, at(case + "/torn-open/model.h5"))
        f["b"] = numpy.ones(9999)
    truncate(case, "model.h5")

class Watched(dcp.FileSystemWriter):
    "Copies its folder when the shards are written, and .metadata is not."
    def finish(self, *args, **kwargs):
        shutil.copytree(self.path, at(self.copy))
        super().finish(*args, **kwargs)
writer = Watched(at("dcp/whole/state"))
writer.copy = "dcp/torn-unnamed/state"
dcp.save(tensors, storage_writer=writer, no_dist=True)
shard = shutil.copytree("cases/dcp/whole", "cases/dcp/torn-shard") + "/state/__0_0.distcp"
os.truncate(shard, os.path.getsize(shard) - 9000)

class Copier(transformers.TrainerCallback):
    def on_save(self, args, state, *_, **__):
        if state.global_step == 1:
            shutil.copytree("out", at("trainer/whole"))
save = torch.save
def watched(state, path, *args, **kwargs):
    if os.path.exists("out/checkpoint-2/optimizer.pt"):
        shutil.copytree("out", at(f"trainer/torn-before-{os.path.basename(path)}"))
    save(state, path, *args, **kwargs)
torch.save = watched
transformers.Trainer(
    transformers.GPT2LMHeadModel(config), transformers.TrainingArguments("out", max_steps=2, save_steps=1, report_to="none"),
    train_dataset=[{"input_ids": [1, 2], "labels": [1, 2]}] * 16, callbacks=[Copier()],
).train()
for name in "trainer_state.json", "optimizer.pt", "model.safetensors":
    folder = shutil.copytree("out/checkpoint-2", at(f"trainer/torn-half-{name}/checkpoint-2"))
    os.truncate(f"{folder}/{name}", os.path.getsize(f"{folder}/{name}") // 2)
`

type saveReport struct {
	Bytes   int64
	Sent    int64                        `json:"sent_bytes"`
	LeftOut []struct{ Path, Why string } `json:"left_out"`
}

func (u *user) saveByHand(dir, store string) (report saveReport) {
	u.Helper()
	p := u.snipe(0, "checkpoint", "save", dir, "--store", "file://"+store, "--name", "case", "--json")
	must(u, json.Unmarshal([]byte(p.stdout.String()), &report))
	return report
}

func (u *user) wantRestored(store, want string) {
	u.Helper()
	dir := u.TempDir()
	u.snipe(0, "checkpoint", "restore", dir, "--store", "file://"+store, "--name", "case")
	if got := testfiles.Read(u, dir); !maps.Equal(got, testfiles.Read(u, want)) {
		u.Errorf("what is restored, %q, is not what %s holds", slices.Sorted(maps.Keys(got)), filepath.Base(want))
	}
}

func TestRealFilesAreSavedOnlyWhole(t *testing.T) {
	s := newStudent(t, "transformers", "accelerate", "safetensors", "h5py")
	s.script(specimens)
	cases, _ := filepath.Glob(s.dir + "/cases/*/torn-*")
	if len(cases) == 0 {
		t.Fatal("there are no specimens")
	}
	for _, torn := range cases {
		t.Run(strings.TrimPrefix(torn, s.dir+"/cases/"), func(t *testing.T) {
			u, store, whole := newUser(t), t.TempDir(), filepath.Dir(torn)+"/whole"
			if left := u.saveByHand(whole, store).LeftOut; len(left) > 0 {
				t.Fatalf("whole, and left out: %v", left)
			}
			if len(u.saveByHand(torn, store).LeftOut) == 0 {
				t.Fatal("torn, and saved")
			}
			u.wantRestored(store, whole)
		})
	}
}

// finished writes a folder under "cases" for each way in which a framework saves a model that has
// many tensors, several types, tied weights and an optimizer.
const finished = `
import copy, os, accelerate, h5py, numpy, peft, safetensors.torch, torch, transformers
import torch.distributed as dist, torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

def at(path):
    os.makedirs(os.path.dirname("cases/" + path), exist_ok=True)
    return "cases/" + path

config = transformers.LlamaConfig(vocab_size=512, hidden_size=128, intermediate_size=256, num_hidden_layers=3, num_attention_heads=4, tie_word_embeddings=True)
ids = torch.arange(16).view(2, 8)

def trained(model):
    optimizer = torch.optim.AdamW(model.parameters())
    model(input_ids=ids, labels=ids).loss.backward()
    optimizer.step()
    return model, optimizer

# Two ranks, which meet through a file and talk over loopback. They fork before torch has threads.
os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if os.uname().sysname == "Darwin" else "lo"
def rank(number):
    dist.init_process_group("gloo", init_method="file://" + os.path.abspath("meeting"), rank=number, world_size=2)
    weights, moments = get_state_dict(*trained(fully_shard(transformers.LlamaForCausalLM(config), mesh=init_device_mesh("cpu", (2,)))))
    dcp.save({"model": weights, "optimizer": moments, "step": 1}, checkpoint_id=at("fsdp/step_1"))
    dist.destroy_process_group()
torch.multiprocessing.start_processes(rank, nprocs=2, start_method="fork")

model, optimizer = trained(transformers.LlamaForCausalLM(config))
kinds = {str(kind): torch.ones(300, 300).to(kind) for kind in (torch.float16, torch.bfloat16, torch.float64, torch.int8, torch.int64, torch.bool)}
state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "kinds": kinds, "best": float("inf")}
odd = {"float8": torch.ones(9).to(torch.float8_e4m3fn), "complex": torch.ones(9, dtype=torch.cfloat), "sparse": torch.eye(9).to_sparse(), "7": "7"}
for protocol in 1, 2, 5:
    torch.save(state | odd, at(f"torch/protocol{protocol}.pt"), pickle_protocol=protocol)
torch.save(state, at("torch/legacy.pt"), _use_new_zipfile_serialization=False)
torch.save(model, at("torch/module.pth"))
torch.save([torch.ones(1) for _ in range(66000)], at("zip64/many.pt"))
with open(at("torch/appended.pt"), "wb") as file:
    torch.save(state, file)
    torch.save(kinds, file)
with torch.package.PackageExporter(at("torch/package.pt")) as package:
    package.save_pickle("model", "kinds.pkl", kinds)
torch.export.save(torch.export.export(torch.nn.Linear(9, 9), (torch.ones(9),)), at("torch/exported.pt2"))
os.rename("cases/torch/exported.pt2", "cases/torch/exported.pt")

dcp.save(state, checkpoint_id=at("dcp/step_1"), no_dist=True)
dcp.save(state, storage_writer=dcp.FileSystemWriter(at("dcp/step_2"), thread_count=3), no_dist=True)
dcp.save(optimizer.state_dict(), storage_writer=dcp.FileSystemWriter(at("dcp-safetensors/step_1"), serialization_format=dcp.filesystem.SerializationFormat.SAFETENSORS), no_dist=True)

safetensors.torch.save_file(kinds, at("arrays/kinds.safetensors"))
numpy.savez_compressed(at("arrays/weights.npz"), **{"dense/kernel": numpy.ones(9999)})
flushed = h5py.File(at("arrays/flushed.h5"), "w")
flushed["a"] = numpy.ones(9999)
flushed.flush()
open("cases/arrays/unclosed.h5", "wb").write(open(flushed.filename, "rb").read())

model.save_pretrained(at("shards/final"), max_shard_size="300KB")
accelerator = accelerate.Accelerator(cpu=True)
accelerator.prepare(model, optimizer)
accelerator.save_state(at("accelerate/checkpoint-1"))

def trainer(model, folder):
    arguments = transformers.TrainingArguments(at(folder + "/"), max_steps=2, save_steps=1, eval_strategy="steps", eval_steps=1, report_to="none", use_cpu=True)
    rows = [{"input_ids": [1, 2], "labels": [1, 2]}] * 8
    return transformers.Trainer(model, arguments, train_dataset=rows, eval_dataset=rows, compute_metrics=lambda _: {"a": float("nan"), "b": float("-inf")})
full = trainer(copy.deepcopy(model), "trainer")
full.train()
assert "NaN" in open("cases/trainer/checkpoint-1/trainer_state.json").read()
full.save_model("cases/trainer/checkpoint-100")
trainer(peft.get_peft_model(model, peft.LoraConfig(target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM")), "peft").train()
`

func TestRealFilesThatAreWholeAreSavedAndResumedFrom(t *testing.T) {
	s := newStudent(t, "transformers", "accelerate", "peft", "safetensors", "h5py")
	s.script(finished)
	for name, resumeFrom := range map[string]string{
		"fsdp": "step_1", "dcp": "step_2", "dcp-safetensors": "step_1", "torch": "exported.pt", "zip64": "many.pt", "arrays": "",
		"shards": "final", "accelerate": "checkpoint-1", "trainer": "checkpoint-2", "peft": "checkpoint-2",
	} {
		t.Run(name, func(t *testing.T) {
			u, made := sandboxUser(t), filepath.Join(s.dir, "cases", name)
			// The job fails once it has the files, as after a crash, and says at its restart where it would go on.
			p := u.snipe(0, "--type", "4090", "--name", "exp", "--checkpoint", "out", "--store", "bucket", "--restarts", "1", "--",
				`[ -z "$SNIPE_RESUME_FROM" ] || exec echo "resuming $SNIPE_RESUME_FROM"; cp -Rp `+shell.Quote(made+"/.")+` out; exit 1`)
			p.says("resuming ", "/out/"+resumeFrom)
			if said := p.stderr.String(); strings.Contains(said, "Not saved") || strings.Contains(said, "Incomplete") {
				t.Error(said)
			}
			if got := u.latestIn("bucket"); !maps.Equal(got, testfiles.Read(t, made)) {
				t.Errorf("the store has %q", slices.Sorted(maps.Keys(got)))
			}
		})
	}
}

// frozen writes NAME/1 and NAME/2, two saves of a model of which only the head learns, and whose header grows.
const frozen = `
import os, shutil, safetensors.torch, torch

def at(path):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    return path

torch.manual_seed(0)
large = {f"layer{i}": torch.randn(512, 512) for i in range(32)}
mixed = {f"{name}{i}": torch.randn(*shape) for i in range(32) for name, shape in (("weight", (512, 512)), ("bias", (512,)))}
small = {f"layer{i}": torch.randn(128, 128) for i in range(512)}
for save in 1, 2:
    head, history = {"head": torch.randn(128, 512)}, [0.5] * 100 * save
    for name, body in ("large", large), ("mixed", mixed), ("small", small):
        torch.save({"history": history, "model": body | head}, at(f"{name}/{save}/last.pt"))
    safetensors.torch.save_file(mixed | head, at(f"safetensors/{save}/model.safetensors"), {"history": str(history)})
    for name in "copied", "saved-twice":
        torch.save(mixed, at(f"{name}/{save}/last.pt"))
shutil.copy("copied/2/last.pt", "copied/2/best.pt")
torch.save(mixed, "saved-twice/2/best.pt")
`

func TestWhatIsFrozenOrRepeatedIsSentOnce(t *testing.T) {
	s := newStudent(t, "safetensors")
	s.script(frozen)
	// The most that the second save may send, in percent of the first. Small tensors are not told apart, so they move with the header.
	for name, percent := range map[string]int64{"large": 2, "mixed": 2, "safetensors": 2, "small": 3, "copied": 0, "saved-twice": 1} {
		store, dir := t.TempDir(), filepath.Join(s.dir, name)
		first, second := s.saveByHand(dir+"/1", store), s.saveByHand(dir+"/2", store)
		together := s.saveByHand(dir+"/2", t.TempDir())
		t.Logf("%s: sent %d of %d bytes, then %d of %d; %d to an empty store", name, first.Sent, first.Bytes, second.Sent, second.Bytes, together.Sent)
		if second.Sent*100 > first.Sent*percent || together.Sent*100 > first.Bytes*102 {
			t.Errorf("%s: too much was sent", name)
		}
		s.wantRestored(store, dir+"/2")
	}
}
