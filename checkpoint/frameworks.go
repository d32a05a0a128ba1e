package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file knows when each framework has finished writing a set. It reads the disk itself,
// because a glob may select only some of the files that tell.

// verdict is what is known against a set. The zero value is nothing.
type verdict struct {
	why string
	// doubt is set if the set may yet be all that was meant. passing is set if it is so once it has long held still.
	doubt, passing bool
}

func lacks(name string) verdict { return verdict{why: "it lacks " + name} }

// folder is a listing. One that cannot be read is empty, and so incomplete.
type folder struct {
	dir   string
	items []fs.DirEntry
}

func readFolder(dir string) folder {
	items, _ := os.ReadDir(dir)
	return folder{dir, items}
}

func (f folder) has(name string) bool {
	_, found := slices.BinarySearchFunc(f.items, name, func(item fs.DirEntry, name string) int { return strings.Compare(item.Name(), name) })
	return found
}

// read returns the start of a file, or nothing.
func (f folder) read(name string) []byte {
	const most = 256 << 20
	file, err := os.Open(filepath.Join(f.dir, name))
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, most))
	return data
}

func judgeSet(source Source, s set) verdict {
	f := readFolder(source.locate(s.dir))
	if s.family != "" {
		return judgeFamily(f, s.family)
	}
	siblings := stepsBeside(f.dir)
	return cmp.Or(judgeTree(f), judgeTrainer(f, siblings), judgeOrbax(f, siblings), judgeAmong(f, siblings))
}

// judgeTree judges the families in a folder and under it.
func judgeTree(f folder) verdict {
	judged := map[string]bool{"": true}
	for _, item := range f.items {
		var v verdict
		if family := familyOf(item.Name()); item.IsDir() && !isTemporary(item.Name()) {
			v = judgeTree(readFolder(filepath.Join(f.dir, item.Name())))
		} else if !judged[family] {
			v, judged[family] = judgeFamily(f, family), true
		}
		if v.why != "" {
			return v
		}
	}
	return verdict{}
}

func judgeFamily(f folder, family string) verdict {
	switch family {
	case familyDCP:
		return judgeDCP(f)
	case familyDeepSpeed:
		return judgeDeepSpeed(f)
	}
	return judgeShards(f, family)
}

var dcpShard = regexp.MustCompile(`__\d+_\d+\.distcp`)

// judgeDCP goes by .metadata, which is written last. A save into an old folder leaves the old one there until then.
func judgeDCP(f folder) verdict {
	if !slices.ContainsFunc(f.items, func(item fs.DirEntry) bool { return strings.HasSuffix(item.Name(), ".distcp") }) {
		return verdict{} // the name .metadata has other uses
	}
	metadata, err := os.Stat(filepath.Join(f.dir, ".metadata"))
	if err != nil || f.has(".metadata.tmp") {
		return lacks(".metadata")
	}
	for _, shard := range dcpShard.FindAll(f.read(".metadata"), -1) {
		if !f.has(string(shard)) {
			return lacks(string(shard))
		}
	}
	for _, item := range f.items {
		if info, err := item.Info(); strings.HasSuffix(item.Name(), ".distcp") && (err != nil || info.ModTime().After(metadata.ModTime())) {
			return verdict{why: item.Name() + " is newer than .metadata"}
		}
	}
	return verdict{}
}

var zeroRank = regexp.MustCompile(`zero_pp_rank_(\d{1,5})_mp_rank_\d+_(model|optim)_states\.pt$`)

// judgeDeepSpeed needs every rank up to the highest. The file `latest` is written before the other ranks have finished,
// so it proves nothing, but one that names another step does.
func judgeDeepSpeed(f folder) verdict {
	ranks, highest, model := map[string]map[int]bool{"model": {}, "optim": {}}, -1, false
	for _, item := range f.items {
		model = model || strings.HasSuffix(item.Name(), "_model_states.pt")
		if parts := zeroRank.FindStringSubmatch(item.Name()); parts != nil {
			rank, _ := strconv.Atoi(parts[1]) // they are digits
			ranks[parts[2]][rank], highest = true, max(highest, rank)
		}
	}
	if !model {
		return lacks("its model states")
	}
	for rank := range highest + 1 {
		if len(ranks["optim"]) > 0 && !ranks["optim"][rank] || len(ranks["model"]) > 0 && !ranks["model"][rank] {
			return lacks(fmt.Sprint("the states of rank ", rank))
		}
	}
	_, own, numbered := stepOf(filepath.Base(f.dir))
	_, named, ok := stepOf(string(bytes.TrimSpace(folder{dir: filepath.Dir(f.dir)}.read("latest"))))
	if numbered && ok && named < own {
		return verdict{why: "`latest` does not name it yet", doubt: true}
	}
	return verdict{}
}

func judgeShards(f folder, family string) verdict {
	if f.has(family + ".index.json") {
		var index struct {
			Files map[string]string `json:"weight_map"`
		}
		if json.Unmarshal(f.read(family+".index.json"), &index) != nil {
			return verdict{why: family + ".index.json is cut off"}
		}
		for _, shard := range slices.Sorted(maps.Values(index.Files)) {
			if _, err := os.Stat(filepath.Join(f.dir, shard)); err != nil {
				return lacks(shard)
			}
		}
		return verdict{}
	}
	found, total := 0, 0
	for _, item := range f.items {
		if parts := shardName.FindStringSubmatch(item.Name()); parts != nil && parts[1]+parts[4] == family {
			total, _ = strconv.Atoi(parts[3]) // they are digits
			found++
		}
	}
	if found < total {
		return verdict{why: fmt.Sprintf("it has %d of its %d shards", found, total)}
	}
	return verdict{}
}

// steps are the folders of one series, oldest first.
type steps []folder

func stepsBeside(dir string) steps {
	prefix, _, _ := stepOf(filepath.Base(dir))
	byStep := map[int64]folder{}
	for _, item := range readFolder(filepath.Dir(dir)).items {
		if other, step, ok := stepOf(item.Name()); ok && other == prefix && item.IsDir() {
			byStep[step] = folder{dir: filepath.Join(filepath.Dir(dir), item.Name())}
		}
	}
	var all steps
	for _, step := range slices.Sorted(maps.Keys(byStep)) {
		all = append(all, byStep[step])
	}
	return all
}

func (s steps) anyHas(name string) bool {
	return slices.ContainsFunc(s, func(f folder) bool {
		_, err := os.Lstat(filepath.Join(f.dir, name))
		return err == nil
	})
}

// judgeTrainer knows Hugging Face's Trainer, which writes trainer_state.json last. Other tools name their folders the same way.
func judgeTrainer(f folder, siblings steps) verdict {
	const state = "trainer_state.json"
	prefix, step, _ := stepOf(filepath.Base(f.dir))
	var progress struct {
		Step *int64 `json:"global_step"`
	}
	switch {
	case prefix != trainerPrefix:
		return verdict{}
	case f.has("checkpoint-is-incomplete.txt"):
		return verdict{why: "it is marked as incomplete"}
	case !f.has(state) && (f.has("training_args.bin") || siblings.anyHas(state)):
		return lacks(state)
	case !f.has(state) && len(siblings) == 1 && (f.has("config.json") || f.has("adapter_config.json")):
		return verdict{why: "it has no " + state + " yet", doubt: true, passing: true}
	case !f.has(state):
		return verdict{}
	case json.Unmarshal(f.read(state), &progress) != nil || progress.Step == nil || *progress.Step != step:
		return verdict{why: state + " is cut off, or of another step"}
	case !slices.ContainsFunc(f.items, holdsWeights):
		return lacks("its weights")
	}
	return verdict{}
}

func holdsWeights(item fs.DirEntry) bool {
	name := item.Name()
	return item.IsDir() || strings.HasSuffix(name, ".safetensors") || strings.Contains(name, "model")
}

// judgeOrbax is for file systems on which Orbax cannot rename. Elsewhere an unfinished folder has a temporary name.
func judgeOrbax(f folder, siblings steps) verdict {
	const mark = "commit_success.txt"
	if !f.has(mark) && siblings.anyHas(mark) {
		return lacks(mark)
	}
	return verdict{}
}

// judgeAmong is for any framework: the newest step is doubtful while it is a part of what the one before is.
func judgeAmong(f folder, siblings steps) verdict {
	if at := slices.IndexFunc(f.items, func(item fs.DirEntry) bool { return isTemporary(item.Name()) }); at >= 0 {
		return verdict{why: f.items[at].Name() + " is still being written", doubt: true, passing: true}
	}
	n := len(siblings)
	if len(f.items) == 0 && (n == 0 || siblings[n-1].dir == f.dir) {
		return verdict{why: "it is empty", doubt: true}
	}
	for n > 0 && siblings[n-1].dir != f.dir && len(readFolder(siblings[n-1].dir).items) == 0 {
		n--
	}
	if n < 2 || siblings[n-1].dir != f.dir {
		return verdict{}
	}
	return compareShapes(shapeOf(f.dir), shapeOf(siblings[n-2].dir))
}

func compareShapes(own, before map[string]int) verdict {
	for shape, count := range own {
		if before[shape] < count {
			return verdict{}
		}
	}
	for _, shape := range slices.Sorted(maps.Keys(before)) {
		if own[shape] < before[shape] {
			return verdict{why: "it has less than the step before: " + shape, doubt: true}
		}
	}
	return verdict{}
}

var number = regexp.MustCompile(`\d+`)

func shapeOf(dir string) map[string]int {
	found, _ := Source{Dir: dir}.scan() // what cannot be read is missing
	return shapeIn(found.entries, "")
}

// shapeIn counts the files with that prefix by their names without numbers, which differ from step to step.
func shapeIn(entries []entry, prefix string) map[string]int {
	shape := map[string]int{}
	for i := range entries {
		if name, under := strings.CutPrefix(entries[i].path(), prefix); under && entries[i].Type != typeDir && !isJournal(name) {
			shape[number.ReplaceAllString(name, "N")]++
		}
	}
	return shape
}
