package checkpoint

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A set is files that are of use only together, and so are saved all or none.
type set struct {
	// dir holds it. With a family, it is only those of dir's files; without, it is all that is under dir.
	dir, family string
}

// The families of files that are a set wherever they lie. A sharded model's is its files' common name.
const familyDCP, familyDeepSpeed = "distcp", "deepspeed"

const trainerPrefix = "checkpoint-"

var (
	stepFolder = regexp.MustCompile(`^((?:checkpoint|ckpt|snapshot|step|global_step|epoch|iter|iteration)s?[-_=]?)(\d{1,15})$`)
	shardName  = regexp.MustCompile(`^(.+)-(\d{5,6})-of-(\d{5,6})(\.safetensors|\.bin)$`)
	orbaxMarks = []string{"_CHECKPOINT_METADATA", "commit_success.txt"}
	// stepMarks are found in one step's folder, and not in a folder of many.
	stepMarks = append([]string{trainerState, "training_args.bin", "model.safetensors", "adapter_model.safetensors"}, orbaxMarks...)
)

// stepOf reads a folder's name as a prefix and a step. A bare number is one too.
func stepOf(base string) (prefix string, step int64, ok bool) {
	digits := base
	if parts := stepFolder.FindStringSubmatch(base); parts != nil {
		prefix, digits = parts[1], parts[2]
	}
	n, err := strconv.ParseUint(digits, 10, 63)
	return prefix, int64(n), err == nil
}

func familyOf(base string) string {
	switch {
	case isDCPShard(base), base == ".metadata":
		return familyDCP
	case strings.HasSuffix(base, "_model_states.pt"), strings.HasSuffix(base, "_optim_states.pt"):
		return familyDeepSpeed
	case strings.HasSuffix(base, ".safetensors.index.json"), strings.HasSuffix(base, ".bin.index.json"):
		return strings.TrimSuffix(base, ".index.json")
	case !strings.Contains(base, "-of-"):
		return ""
	}
	if parts := shardName.FindStringSubmatch(base); parts != nil {
		return parts[1] + parts[4]
	}
	return ""
}

// layout knows which set each path belongs to.
type layout struct {
	// whole is set if the source is itself a step's folder.
	whole bool
	// numbered are the folders in which a bare number names a step. Elsewhere it may be a rank, a seed or a class.
	numbered map[string]bool
	// runs are the folders that hold a Trainer's steps, and so are none themselves, whatever they are called.
	runs map[string]bool
	// bundles are the folders that Lightning writes in place of a .ckpt file, with DeepSpeed or FSDP.
	bundles map[string]bool
	outer   map[string]string // a folder's outermost step folder, or ""
}

func newLayout(source Source, lists ...[]entry) *layout {
	l := &layout{numbered: map[string]bool{}, runs: map[string]bool{}, bundles: map[string]bool{}, outer: map[string]string{}}
	for _, entries := range lists {
		for i := range entries {
			dir, base := path.Split(entries[i].path())
			if slices.Contains(orbaxMarks, base) {
				l.numbered[path.Dir(path.Clean(dir))] = true
			}
			if bundle := strings.TrimSuffix(path.Clean(dir), "/checkpoint"); hasEnding(bundle, ".ckpt") && familyOf(base) != "" {
				l.bundles[bundle] = true
			}
			l.whole = l.whole || dir == "" && (slices.Contains(stepMarks, base) || familyOf(base) != "")
			if strings.HasPrefix(base, trainerPrefix) && entries[i].Type == typeDir && stepFolder.MatchString(base) {
				for ; !l.runs[path.Clean(dir)]; dir = path.Dir(path.Clean(dir)) {
					l.runs[path.Clean(dir)] = true
				}
			}
		}
	}
	l.whole = l.whole && !l.runs["."] && stepFolder.MatchString(filepath.Base(source.Dir))
	return l
}

// setOf returns the zero set for an entry that stands alone.
func (l *layout) setOf(e *entry) set {
	dir := e.path()
	if e.Type != typeDir {
		dir = path.Dir(dir)
	}
	if step := l.stepFolderOf(dir); step != "" {
		return set{dir: step}
	}
	if family := familyOf(path.Base(e.path())); family != "" && e.Type != typeDir {
		return set{dir, family}
	}
	return set{}
}

func (l *layout) stepFolderOf(dir string) string {
	if l.whole {
		return "."
	} else if dir == "." {
		return ""
	}
	outer, known := l.outer[dir]
	if !known {
		outer = l.stepFolderOf(path.Dir(dir))
		if outer == "" && l.isStep(dir) {
			outer = dir
		}
		l.outer[dir] = outer
	}
	return outer
}

func (l *layout) isStep(dir string) bool {
	prefix, _, named := stepOf(path.Base(dir))
	namedAsStep := named && !l.runs[dir] && (prefix != "" || l.numbered[path.Dir(dir)])
	return l.bundles[dir] || strings.Contains(path.Base(dir), orbaxTemporary) || namedAsStep
}

func (s set) String() string {
	if s.family == "" {
		return s.dir
	}
	return path.Join(s.dir, "{"+s.family+"}")
}
