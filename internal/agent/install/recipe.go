// Package install decides whether a job's --install has to run, and moves what it has built to the store and back.
package install

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/blake3"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/textfile"
)

// Install is a job's --install on one machine.
type Install struct {
	Text string
	// Dir is the job's folder, Home the user's, and Root the agent's.
	Dir, Home, Root string
	// Host is set on a server that may share Root with others, and have Dir to itself.
	Host string
	// Caches are the --cache paths, as the user gave them.
	Caches []string
}

// Recipe is all that an install's outcome is taken to depend on.
type Recipe struct {
	Text string `json:"text"`
	// Files has the digest of each file that the text names. Those in the job's folder go by their names there.
	Files map[string]string `json:"files,omitempty"`
	// Editable is set if it installs a project in place, so that the environment points into the job's folder.
	Editable bool `json:"editable,omitempty"`
}

var (
	comment    = regexp.MustCompile(`(?m)(^|\s)#.*`)
	written    = regexp.MustCompile(`(>|\btee( -a)? )\s*[^\s;&|]+`)
	commandEnd = regexp.MustCompile("[;&|()`\n]")
	word       = regexp.MustCompile(`"[^"]*"|'[^']*'|[^\s"'=<]+`)
	extras     = regexp.MustCompile(`\[[\w, -]*\]$`)

	// followed are the endings of files that may name others.
	followed = strings.Fields(".sh .bash .txt .in .yml .yaml")
	// projectFiles make a folder a Python project, and sourceEndings are what is built from.
	projectFiles  = strings.Fields("pyproject.toml setup.py setup.cfg")
	sourceEndings = strings.Fields(".py .pyx .c .cc .cpp .cu .cuh .h .hpp .rs")
	// implied are the files that a tool reads without being told.
	implied = map[string][]string{
		"uv": {"pyproject.toml", "uv.lock"}, "poetry": {"pyproject.toml", "poetry.lock"}, "pdm": {"pyproject.toml", "pdm.lock"},
		"pixi": {"pixi.toml", "pixi.lock"}, "pipenv": {"Pipfile", "Pipfile.lock"}, "make": {"Makefile"},
		"conda env": {"environment.yml"}, "mamba env": {"environment.yml"},
	}
	// systemFolders belong to the image.
	systemFolders = strings.Fields("/etc /usr /bin /sbin /dev /proc /sys")
)

// Recipe reads the files that the install names, itself or through scripts and lists of requirements. It knows no variables.
func (in Install) Recipe() Recipe {
	s := search{Install: in, found: Recipe{Text: in.Text, Files: map[string]string{}}}
	s.read(in.Text, in.Dir)
	return s.found
}

type search struct {
	Install
	found Recipe
}

// read follows a text whose relative paths start at one of those folders.
func (s *search) read(text string, dirs ...string) {
	text = strings.NewReplacer("\\\n", " ", "$HOME/", "~/", "${HOME}/", "~/").Replace(comment.ReplaceAllString(text, ""))
	for _, command := range commandEnd.Split(written.ReplaceAllString(text, ""), -1) {
		words := word.FindAllString(command, -1)
		if len(words) == 0 || words[0] == "echo" || words[0] == "printf" {
			continue
		}
		for i := range words {
			words[i] = extras.ReplaceAllString(strings.Trim(words[i], `"'`), "")
		}
		if len(words) > 1 && (words[0] == "cd" || words[0] == "pushd") {
			dirs = slices.Insert(slices.Clone(dirs), 0, protocol.Resolve(s.Home, dirs[0], words[1]))
			continue
		}
		for _, dir := range dirs {
			s.readCommand(words, dir)
		}
	}
}

func (s *search) readCommand(words []string, dir string) {
	tool := path.Base(words[0])
	for _, name := range slices.Concat(implied[tool], implied[tool+" "+strings.Join(words[1:min(2, len(words))], "")]) {
		s.addFile(path.Join(dir, name), dir)
	}
	for i, name := range words {
		named := []string{protocol.Resolve(s.Home, dir, name)}
		if strings.Contains(name, "*") {
			named, _ = filepath.Glob(named[0]) // a bad pattern names nothing
		}
		editable := i > 0 && (words[i-1] == "-e" || words[i-1] == "--editable")
		// pip takes a word for a folder only if it looks like a path.
		isProject := editable || slices.Contains(words[:i], "install") && (strings.Contains(name, "/") || name == ".")
		for _, file := range named {
			if s.addFile(file, dir); isProject {
				s.addProject(file, editable)
			}
		}
	}
}

// addProject takes a project's sources too, unless they are used where they are.
func (s *search) addProject(dir string, editable bool) {
	if !slices.ContainsFunc(projectFiles, func(name string) bool { return protocol.Exists(path.Join(dir, name)) }) {
		return
	}
	for _, name := range projectFiles {
		s.addFile(path.Join(dir, name), dir)
	}
	if editable {
		s.found.Editable = true
		return
	}
	_ = filepath.WalkDir(dir, func(file string, item fs.DirEntry, err error) error {
		switch {
		case err != nil || file == dir:
		case item.IsDir() && (strings.HasPrefix(item.Name(), ".") || item.Name() == "build" || isEnvironment(file)):
			return filepath.SkipDir
		case slices.Contains(sourceEndings, path.Ext(file)):
			s.addFile(file, dir)
		}
		return nil //nolint:nilerr // what cannot be read is not built from either
	})
}

func (s *search) addFile(file, dir string) {
	name, inJob := protocol.Below(s.Dir, file)
	if !inJob {
		name = file
	}
	info, err := os.Stat(file)
	if _, seen := s.found.Files[name]; seen || err != nil || !info.Mode().IsRegular() || s.isMachines(file, inJob) {
		return
	}
	s.found.Files[name] = digestOf(file, info)
	if slices.Contains(followed, path.Ext(file)) {
		const longest = 64 << 10
		text, _ := textfile.Head(file, longest) // then it names nothing
		// An installer has an archive behind its script.
		if !slices.Contains(text, 0) {
			s.read(string(text), slices.Compact([]string{dir, path.Dir(file)})...)
		}
	}
}

// isMachines reports whether a file is part of the system, the login or an environment, which installs change and do not start from.
func (s *search) isMachines(file string, inJob bool) bool {
	holds := func(dir string) bool {
		_, inside := protocol.Below(protocol.Resolve(s.Home, s.Dir, dir), file)
		return inside
	}
	ofLogin := path.Dir(file) == s.Home && strings.HasPrefix(path.Base(file), ".")
	return ofLogin || !inJob && slices.ContainsFunc(systemFolders, holds) || slices.ContainsFunc(s.Caches, holds) || isEnvironment(path.Dir(path.Dir(file)))
}

func isEnvironment(dir string) bool {
	return protocol.Exists(path.Join(dir, "pyvenv.cfg")) || protocol.Exists(path.Join(dir, "conda-meta"))
}

// digestOf returns a file's digest. For a large file it uses the size and time instead, because this is done before every job.
func digestOf(name string, info fs.FileInfo) string {
	const large = 16 << 20
	if info.Size() > large {
		return fmt.Sprint(info.Size(), info.ModTime().Unix())
	}
	hash := blake3.New()
	if file, err := os.Open(name); err == nil { // if not, the install says so
		defer file.Close()
		_, _ = io.Copy(hash, file)
	}
	return fmt.Sprintf("%.16x", hash.Sum(nil))
}

func shortDigest(parts ...any) string {
	sum := blake3.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}
