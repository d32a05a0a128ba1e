package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file knows the signs by which each framework shows that it has not finished writing a set. It reads the disk itself,
// because a glob may select only some of the files that tell. Whatever it does not recognize counts for nothing.

func lacks(name string, c certainty) verdict { return verdict{"it lacks " + name, c} }

// folder is a listing, without the files that were there before the run.
type folder struct {
	source Source
	// name is relative to the source.
	name  string
	items []fs.DirEntry
}

func (s Source) folder(name string) folder {
	items, _ := os.ReadDir(s.locate(name)) // the scan reports what cannot be read
	items = slices.DeleteFunc(items, func(item fs.DirEntry) bool { return s.isForeign(path.Join(name, item.Name())) })
	return folder{s, name, items}
}

func (f folder) locate(name string) string { return f.source.locate(path.Join(f.name, name)) }

func (f folder) has(name string) bool {
	_, found := slices.BinarySearchFunc(f.items, name, func(item fs.DirEntry, name string) int { return strings.Compare(item.Name(), name) })
	return found
}

func (f folder) hasSuch(wanted func(name string) bool) bool {
	return slices.ContainsFunc(f.items, func(item fs.DirEntry) bool { return wanted(item.Name()) })
}

// read returns a small file's content, or nil if it is large or cannot be read.
func (f folder) read(name string) []byte {
	const largest = 256 << 20
	info, err := os.Stat(f.locate(name))
	if err != nil || info.Size() > largest {
		return nil
	}
	data, _ := os.ReadFile(f.locate(name)) // a file that cannot be read counts as empty
	return data
}

// notANumber matches what Python writes into JSON for floats that JSON does not have.
var notANumber = regexp.MustCompile(`\b(NaN|Infinity)\b`)

// readJSON fills value as far as it can, and reports whether the file ends in the middle of its JSON.
func (f folder) readJSON(name string, value any) (cutOff bool) {
	data := f.read(name)
	err := json.NewDecoder(bytes.NewReader(notANumber.ReplaceAll(data, []byte("0")))).Decode(value)
	return data != nil && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF))
}

// siblingHas reports whether another step of this folder's series has a file of that name.
func (f folder) siblingHas(name string) bool {
	prefix, _, _ := stepOf(filepath.Base(f.locate(".")))
	parent := f.source.folder(path.Join(f.name, ".."))
	return parent.hasSuch(func(sibling string) bool {
		other, _, isStep := stepOf(sibling)
		if !isStep || other != prefix {
			return false
		}
		wanted := path.Join(parent.name, sibling, name)
		_, err := os.Lstat(f.source.locate(wanted))
		return err == nil && !f.source.isForeign(wanted)
	})
}

func (s *snapshot) judgeSet(set set) verdict {
	f := s.source.folder(set.dir)
	if set.family != "" {
		return s.judgeFamily(f, set.family)
	}
	return gravest(judgeTrainer(f), judgeOrbax(f), s.judgeTree(f))
}

// judgeTree judges the families in a folder and under it.
func (s *snapshot) judgeTree(f folder) (v verdict) {
	if strings.Contains(path.Base(f.name), orbaxTemporary) {
		return verdict{path.Base(f.name) + " still has its temporary name", proven}
	}
	judged := map[string]bool{"": true}
	for _, item := range f.items {
		family := familyOf(item.Name())
		switch {
		case item.IsDir():
			v = gravest(v, s.judgeTree(s.source.folder(path.Join(f.name, item.Name()))))
		case isScratch(item.Name()) || looksTemporary(item.Name(), false):
			v = gravest(v, verdict{item.Name() + " is still being written", suspected})
		case !judged[family]:
			v, judged[family] = gravest(v, s.judgeFamily(f, family)), true
		}
	}
	return v
}

func (s *snapshot) judgeFamily(f folder, family string) verdict {
	switch family {
	case familyDCP:
		return s.judgeDCP(f)
	case familyDeepSpeed:
		return judgeDeepSpeed(f)
	}
	return judgeShards(f, family)
}

var dcpShard = regexp.MustCompile(`__\d+_\d+\.distcp`)

func isDCPShard(name string) bool { return strings.HasSuffix(name, ".distcp") }

// judgeDCP goes by .metadata, which is written last. A save into an old folder leaves the old one there until then.
func (s *snapshot) judgeDCP(f folder) verdict {
	if !f.hasSuch(isDCPShard) {
		return verdict{} // the name .metadata has other uses
	}
	metadata, err := os.Stat(f.locate(".metadata"))
	switch {
	case f.has(".metadata") && err == nil:
	case f.hasSuch(func(name string) bool { return strings.HasSuffix(name, ".metadata") }): // each rank has written its own
		return verdict{}
	default:
		return lacks(".metadata", proven)
	}
	for _, shard := range dcpShard.FindAll(f.read(".metadata"), -1) {
		if !f.has(string(shard)) {
			return lacks(string(shard), proven)
		}
	}
	// Older times alone do not prove .metadata stale, because a copy writes the files in any order.
	// They do if the last checkpoint has this same .metadata with other shards.
	saved := find(s.previous, path.Join(f.name, ".metadata"))
	stale := saved != nil && saved.Modified == metadata.ModTime().UnixNano()
	var v verdict
	for _, item := range f.items {
		info, err := item.Info()
		if !isDCPShard(item.Name()) || err != nil || !info.ModTime().After(metadata.ModTime()) {
			continue
		}
		v = verdict{item.Name() + " is newer than .metadata", suspected}
		before := find(s.previous, path.Join(f.name, item.Name()))
		if stale && before != nil && before.Modified != info.ModTime().UnixNano() {
			return verdict{v.why, interrupted}
		}
	}
	return v
}

var (
	zeroRank = regexp.MustCompile(`zero_pp_rank_(\d{1,5})_mp_rank_\d+_(model|optim)_states\.pt$`)
	// zeroStates matches the same in a state's shape.
	zeroStates = regexp.MustCompile(`zero_pp_rank_N_mp_rank_N_(model|optim)_states\.pt$`)
)

// judgeDeepSpeed needs every rank up to the highest. The file `latest` proves nothing: it is optional, and is written before the other ranks have finished.
func judgeDeepSpeed(f folder) verdict {
	ranks, highest := map[string]map[int]bool{"model": {}, "optim": {}}, -1
	for _, item := range f.items {
		if parts := zeroRank.FindStringSubmatch(item.Name()); parts != nil {
			rank, _ := strconv.Atoi(parts[1]) // the pattern admits only digits
			ranks[parts[2]][rank], highest = true, max(highest, rank)
		}
	}
	if highest >= 0 && !f.hasSuch(func(name string) bool { return strings.HasSuffix(name, "_model_states.pt") }) {
		return lacks("its model states", interrupted)
	}
	for rank := range highest + 1 {
		lacksOptimizer := len(ranks["optim"]) > 0 && !ranks["optim"][rank]
		lacksModel := len(ranks["model"]) > 0 && !ranks["model"][rank]
		if lacksOptimizer || lacksModel {
			return lacks(fmt.Sprint("the states of rank ", rank), interrupted)
		}
	}
	_, own, numbered := stepOf(filepath.Base(f.locate(".")))
	_, named, ok := stepOf(string(bytes.TrimSpace(f.read("../latest"))))
	if numbered && ok && named < own {
		return verdict{"`latest` does not name it yet", suspected}
	}
	return verdict{}
}

func judgeShards(f folder, family string) verdict {
	// Shards of an earlier save, which were cut differently, may lie beside these.
	found, latest := map[int]int{}, 0
	for _, item := range f.items {
		if parts := shardName.FindStringSubmatch(item.Name()); parts != nil && parts[1]+parts[4] == family {
			latest, _ = strconv.Atoi(parts[3]) // the pattern admits only digits
			found[latest]++
		}
	}
	var index struct {
		Files map[string]string `json:"weight_map"`
	}
	if name := family + ".index.json"; f.has(name) && f.readJSON(name, &index) {
		return verdict{name + " is cut off", proven}
	}
	for total, count := range found {
		if count >= total {
			return verdict{}
		}
	}
	// An index with none of its shards is left over from a save that has since been replaced by a single file.
	if len(found) == 0 {
		return verdict{}
	}
	if len(index.Files) == 0 {
		return verdict{fmt.Sprintf("it has %d of its %d shards", found[latest], latest), interrupted}
	}
	for _, shard := range slices.Sorted(maps.Values(index.Files)) {
		if _, err := os.Stat(f.locate(shard)); err != nil {
			return lacks(shard, proven)
		}
	}
	return verdict{}
}

const trainerState = "trainer_state.json"

// judgeTrainer knows Hugging Face's Trainer, which writes the settings, the weights, the optimizer and last its state.
// save_model writes only the first two, and other tools name their folders the same way.
func judgeTrainer(f folder) verdict {
	prefix, _, _ := stepOf(filepath.Base(f.locate(".")))
	switch {
	case prefix != trainerPrefix:
		return verdict{}
	case f.has("checkpoint-is-incomplete.txt"):
		return verdict{"it is marked as incomplete", proven}
	case f.has(trainerState) && f.readJSON(trainerState, &struct{}{}):
		return verdict{trainerState + " is cut off", proven}
	case f.has(trainerState) || !f.siblingHas(trainerState):
		return verdict{}
	case f.has("training_args.bin") && f.has("optimizer.pt"):
		return lacks(trainerState, interrupted)
	case !f.hasSuch(func(name string) bool { return !isScratch(name) && !isSettings(name) }):
		return lacks("its weights", interrupted)
	}
	return verdict{}
}

// judgeOrbax is for file systems on which Orbax cannot rename. Elsewhere an unfinished folder has a temporary name.
func judgeOrbax(f folder) verdict {
	const mark = "commit_success.txt"
	if !f.has(mark) && f.siblingHas(mark) {
		return lacks(mark, interrupted)
	}
	return verdict{}
}
