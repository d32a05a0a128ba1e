package yamlfile

import "github.com/goccy/go-yaml/ast"

// Outline is where a file's keys are, for the checks that come after decoding.
type Outline struct {
	Line int
	// Keys are as typed.
	Keys map[string]Outline
}

func outlineOf(line int, node ast.Node) Outline {
	o := Outline{Line: line, Keys: map[string]Outline{}}
	if mapping, ok := node.(*ast.MappingNode); ok {
		for _, pair := range mapping.Values {
			o.Keys[keyOf(pair)] = outlineOf(lineOf(pair.Key), pair.Value)
		}
	}
	return o
}

// Find follows a path of keys, however they were spelt. Where it ends early, the Line is 0.
func (o Outline) Find(path ...string) Outline {
	if len(path) == 0 {
		return o
	}
	inner, exact := o.Keys[path[0]]
	for key, candidate := range o.Keys {
		if !exact && Fold(key) == path[0] {
			inner = candidate
		}
	}
	return inner.Find(path[1:]...)
}
