package transfer

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/textfile"
)

// Layout has, for each path in a job's folder, the file on this computer that is sent there.
type Layout map[string]string

// Add enters a bundle that is sent to dest.
func (l Layout) Add(b *Bundle, dest string) {
	for _, e := range b.entries {
		l[path.Join(dest, e.Name)] = filepath.Join(b.dir, e.Name)
	}
}

// WindowsScripts finds the scripts that Linux cannot run as they were saved: those that the shell lines run, themselves
// or through other scripts, and the other *.sh files. Lines that convert files are trusted to convert them all.
func (l Layout) WindowsScripts(lines ...string) (run, others []string) {
	search := scriptSearch{Layout: l, seen: map[string]bool{}}
	search.read(strings.Join(lines, "\n"), ".")
	if search.converts {
		return nil, nil
	}
	for _, name := range slices.Sorted(maps.Keys(l)) {
		if path.Ext(name) == ".sh" && !search.seen[name] && savedForWindows(head(l[name])) {
			others = append(others, l[name])
		}
	}
	return search.broken, others
}

// PowerOff returns the first command in the shell lines, or in a script that they run, that switches its machine off, or "".
func (l Layout) PowerOff(lines ...string) string {
	search := scriptSearch{Layout: l, seen: map[string]bool{}}
	search.read(strings.Join(lines, "\n"), ".")
	return search.powerOff
}

type scriptSearch struct {
	Layout
	seen     map[string]bool
	broken   []string
	converts bool
	powerOff string
}

var (
	converter  = regexp.MustCompile(`(?m)^[^#\n]*(dos2unix|fromdos|\b(sed|tr|perl)\b.*\\r)`)
	comment    = regexp.MustCompile(`(?m)(^|\s)#.*`)
	commandEnd = regexp.MustCompile("[;&|()`\n]")
	shellWord  = regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)
	shellName  = regexp.MustCompile(`^((\S*/)?(ba|da|z|k)?sh|source)$`)
	powerOff   = regexp.MustCompile(`^(\S*/)?(shutdown|poweroff|halt|systemctl (poweroff|halt)|vastai (stop|destroy)|runpodctl (stop|remove))( |$)`)
	// pythonPowerOff is the same from Python, as in os.system("/usr/bin/shutdown").
	pythonPowerOff = regexp.MustCompile(`(?m)^[^#\n]*\b(?:system|run|call|check_call|Popen)\( *\[? *["'](?:sudo )?((?:\S*/)?(?:shutdown|poweroff))\b`)
	// preamble is what may stand before a program: wrappers, their options and numbers, and variables.
	preamble = regexp.MustCompile(`^(exec|env|nohup|time|timeout|nice|setsid|stdbuf|sudo|srun|if|then|else|do|!|\{|-.*|\d+[smhd]?|\w+=.*)$`)
)

// read follows shell text that starts in dir. It knows no variables, so it may miss a script, but it invents none.
func (s *scriptSearch) read(text, dir string) {
	s.converts = s.converts || converter.MatchString(text)
	for _, command := range commandEnd.Split(comment.ReplaceAllString(text, ""), -1) {
		words := slices.DeleteFunc(shellWord.FindAllString(command, -1), preamble.MatchString)
		s.powerOff = cmp.Or(s.powerOff, strings.TrimSpace(powerOff.FindString(strings.Join(words, " "))))
		for i := range words {
			words[i] = strings.Trim(words[i], `"'`)
			s.readPython(within(dir, words[i]))
			switch {
			case i == 1 && words[0] == "cd":
				dir = within(dir, words[i])
			case i == 0:
				s.follow(dir, words[i], false)
			case shellName.MatchString(words[i-1]) || i == 1 && words[0] == ".":
				s.follow(dir, words[i], true)
				if strings.Contains(words[i], " ") { // sh -c 'LINE'
					s.read(words[i], dir)
				}
			}
		}
	}
}

func (s *scriptSearch) readPython(name string) {
	file, sent := s.Layout[name]
	if !sent || path.Ext(name) != ".py" || s.powerOff != "" {
		return
	}
	if match := pythonPowerOff.FindSubmatch(head(file)); match != nil {
		s.powerOff = string(match[1])
	}
}

// follow looks at a file that is run by itself, or else by a shell.
func (s *scriptSearch) follow(dir, word string, byShell bool) {
	name := within(dir, word)
	file, sent := s.Layout[name]
	if !sent || s.seen[name] {
		return
	}
	text := head(file)
	if !byShell && path.Ext(name) != ".sh" && (!strings.Contains(word, "/") || !strings.HasPrefix(textfile.Decode(text), "#!")) {
		return
	}
	s.seen[name] = true
	if savedForWindows(text) {
		s.broken = append(s.broken, file)
	} else {
		s.read(string(text), dir)
	}
}

func within(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}

// head returns a script's start. What cannot be read is reported when it is listed.
func head(file string) []byte {
	text, _ := textfile.Head(file, 64<<10)
	return text
}

// savedForWindows reports whether a script has CRLF line ends, or a first line that needs decoding.
// It goes by the first lines only: an installer has an archive behind them.
func savedForWindows(text []byte) bool {
	start := text[:min(len(text), 1<<10)]
	first, _, _ := bytes.Cut(start, []byte("\n"))
	return bytes.Contains(start, []byte("\r\n")) || textfile.Decode(first) != string(first)
}
