// Package yamlfile decodes the YAML files that people write: strictly, with line numbers,
// and without quoting the file's lines, which may hold secrets.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode fills v from data. Unknown and repeated keys are errors; an empty file is not.
func Decode(data []byte, v any) error {
	data, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err != nil || !utf8.Valid(data) {
		return errors.New("the text is not UTF-8: save it again as UTF-8")
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))

	decoder := yaml.NewDecoder(bytes.NewReader(data), yaml.Strict())
	if err = decoder.Decode(v); err == nil {
		var more any
		if err = decoder.Decode(&more); more != nil {
			return errors.New("there is a second document after ---: keep one")
		}
	}
	var located yaml.Error
	switch {
	case err == nil, errors.Is(err, io.EOF):
		return nil
	case errors.As(err, &located) && located.GetToken() != nil:
		return fmt.Errorf("line %d: %s", located.GetToken().Position.Line, located.GetMessage())
	}
	return err
}

// Scalar is one value exactly as it was typed, so that 1.10, 007 and 08:00 are not reinterpreted.
type Scalar struct {
	Text string
	Line int
}

// UnmarshalYAML implements [yaml.NodeUnmarshaler].
func (s *Scalar) UnmarshalYAML(node ast.Node) error {
	s.Line = node.GetToken().Position.Line
	switch node := node.(type) {
	case *ast.NullNode:
	case *ast.AnchorNode:
		return s.UnmarshalYAML(node.Value)
	case *ast.LiteralNode:
		s.Text = strings.TrimSuffix(node.Value.Value, "\n")
	case *ast.StringNode:
		s.Text = node.Value
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		s.Text = node.GetToken().Value
	default:
		return fmt.Errorf("line %d: expected one value here", s.Line)
	}
	return nil
}

// Values is a scalar, a list of scalars, or a mapping of scalars read as a list of KEY=VALUE.
type Values struct {
	Items []string
	List  bool // written as a list or a mapping
	Line  int
}

// UnmarshalYAML implements [yaml.NodeUnmarshaler].
func (v *Values) UnmarshalYAML(node ast.Node) error {
	v.Line = node.GetToken().Position.Line
	add := func(key string, node ast.Node) error {
		var s Scalar
		if err := s.UnmarshalYAML(node); err != nil {
			return err
		}
		switch {
		case key == "":
			v.Items = append(v.Items, s.Text)
		case node.Type() == ast.NullType:
			v.Items = append(v.Items, key)
		default:
			v.Items = append(v.Items, key+"="+s.Text)
		}
		return nil
	}

	var errs []error
	switch node := node.(type) {
	case *ast.SequenceNode:
		v.List = true
		for _, item := range node.Values {
			errs = append(errs, add("", item))
		}
	case ast.MapNode:
		v.List = true
		for pairs := node.MapRange(); pairs.Next(); {
			errs = append(errs, add(pairs.Key().GetToken().Value, pairs.Value()))
		}
	default:
		errs = append(errs, add("", node))
	}
	return errors.Join(errs...)
}
