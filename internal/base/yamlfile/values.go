package yamlfile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// isEmpty reports whether a value was left out.
func isEmpty(node ast.Node) bool { return node.Type() == ast.NullType }

func isUnquoted(node ast.Node) bool { return node.GetToken().Type == token.StringType }

// textOf is [typed] for a value that stands alone, where an input method's quotation marks were meant as quotes.
func textOf(node ast.Node) (string, error) {
	text, err := typed(node)
	if isUnquoted(node) && curlyQuoted.MatchString(text) {
		return "", msg.CurlyQuotes.With()
	}
	return text, err
}

var curlyQuoted = regexp.MustCompile(`^[“”‘’].*[“”‘’]$`)

// typed returns a scalar as it was typed, so that 1.10, 007 and 08:00 are not reinterpreted.
func typed(node ast.Node) (string, error) {
	switch node := node.(type) {
	case *ast.LiteralNode:
		return strings.TrimSuffix(node.Value.Value, "\n"), nil
	case *ast.StringNode:
		return node.Value, nil
	case ast.ScalarNode:
		if node.GetToken().Type == token.ImplicitNullType {
			return "", msg.NoValue.With()
		}
		return node.GetToken().Value, nil
	}
	return "", msg.WantOneValue.With()
}

// Scalar is one value as it was typed. Its Line is 0 if the file does not have it.
type Scalar struct {
	Text string
	Line int
}

// UnmarshalYAML implements [yaml.NodeUnmarshaler].
func (s *Scalar) UnmarshalYAML(node ast.Node) (err error) {
	s.Line = lineOf(node)
	s.Text, err = textOf(node)
	return err
}

// Values is a scalar, a list of scalars, or a mapping of scalars read as a list of KEY=VALUE.
type Values struct {
	Items   []string
	List    bool // written as a list or a mapping
	Mapping bool
	// Nested is set if a mapping has a list for a value. Its items are joined with commas.
	Nested bool
	// Joined is set if a full-width comma in [a，b] may have been meant to part two items.
	Joined bool
	Line   int
}

var commaAmidASCII = regexp.MustCompile(`[[:ascii:]]，[[:ascii:]]`)

// UnmarshalYAML implements [yaml.NodeUnmarshaler].
func (v *Values) UnmarshalYAML(node ast.Node) error {
	v.Line = lineOf(node)
	switch node := node.(type) {
	case *ast.SequenceNode:
		v.List = true
		for _, item := range node.Values {
			text, err := typed(item)
			if err != nil {
				return err
			}
			v.Items = append(v.Items, text)
			v.Joined = v.Joined || node.IsFlowStyle && isUnquoted(item) && commaAmidASCII.MatchString(text)
		}
		return nil
	case *ast.MappingNode:
		v.List, v.Mapping = true, true
		pairs, err := entry{value: node}.entries(strings.TrimSpace)
		for _, pair := range pairs {
			if !isEmpty(pair.value) {
				text, err := v.joined(pair.value)
				if err != nil {
					return pair.bad(err)
				}
				pair.key += "=" + text
			}
			v.Items = append(v.Items, pair.key)
		}
		return err
	}
	text, err := textOf(node)
	v.Items = []string{text}
	return err
}

// joined returns a mapping's value.
func (v *Values) joined(node ast.Node) (string, error) {
	if _, isList := node.(*ast.SequenceNode); !isList {
		return typed(node)
	}
	var inner Values
	err := inner.UnmarshalYAML(node)
	if slices.ContainsFunc(inner.Items, func(item string) bool { return strings.Contains(item, ",") }) { // it would be split again
		err = msg.WantOneValue.With()
	}
	v.Nested = true
	return strings.Join(inner.Items, ","), err
}
