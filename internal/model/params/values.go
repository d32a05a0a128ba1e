// Package params turns a sweep's parameters into trials, and a trial's values into its command.
package params

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// Value is one parameter of a trial, as it was typed.
type Value struct {
	Name string `json:"name"`
	Text string `json:"value"`
}

// Values are all of a trial's, in the order in which the parameters were given.
type Values []Value

// Get returns a parameter's value.
func (vs Values) Get(name string) (text string, found bool) {
	if at := slices.IndexFunc(vs, func(v Value) bool { return v.Name == name }); at >= 0 {
		return vs[at].Text, true
	}
	return "", false
}

// Without returns the values of the other parameters.
func (vs Values) Without(names ...string) Values {
	return slices.DeleteFunc(slices.Clone(vs), func(v Value) bool { return slices.Contains(names, v.Name) })
}

// Key identifies the trial, whatever the order of its parameters.
func (vs Values) Key() string {
	pairs := make([]string, len(vs))
	for i, v := range vs {
		pairs[i] = v.Name + "=" + strconv.Quote(v.Text)
	}
	slices.Sort(pairs)
	return strings.Join(pairs, ",")
}

// String writes the values for people: lr=1e-4,seed=0.
func (vs Values) String() string {
	pairs := make([]string, len(vs))
	for i, v := range vs {
		pairs[i] = v.Name + "=" + v.Text
	}
	return strings.Join(pairs, ",")
}

// FolderName is [Values.String] as a folder's name on any system. If that takes a change, or if distinct is set,
// it ends in a mark that tells it from the other trials'.
func (vs Values) FolderName(distinct bool) string {
	const longest = 120
	plain := vs.String()
	name := strings.Map(func(r rune) rune {
		if strings.ContainsRune(`/\:*?"<>|`, r) || msg.Steers(r) || unicode.IsControl(r) {
			return '_'
		}
		return r
	}, plain)
	name = strings.TrimRight(strings.ToValidUTF8(name[:min(len(name), longest)], ""), ". ")
	if name == plain && !distinct {
		return name
	}
	sum := sha256.Sum256([]byte(vs.Key()))
	return fmt.Sprintf("%s~%x", name, sum[:4])
}

// Variable returns the name of the variable that has a parameter's value.
func Variable(name string) string {
	return "SNIPE_PARAM_" + strings.NewReplacer(".", "_", "-", "_").Replace(strings.ToUpper(name))
}

// Variables returns the entries for a trial's environment.
func (vs Values) Variables() (entries []string) {
	for _, v := range vs {
		entries = append(entries, Variable(v.Name)+"="+v.Text)
	}
	return entries
}
