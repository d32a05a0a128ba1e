package yamlfile

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// entry is a value, and the key and line that a message about it names.
type entry struct {
	key   string
	line  int
	value ast.Node
}

// bad gives a cause the entry's line and key, unless it has a line already.
func (e entry) bad(cause error) error {
	if worded, ok := errors.AsType[*msg.Message](cause); cause == nil || ok && msg.AtLine.Is(worded) {
		return cause
	}
	return At(e.line, suggest.Quotable(e.key), cause)
}

var keyMarks = strings.NewReplacer("-", "_", " ", "_")

// Fold returns a key as struct tags spell it, so that Max-Price is max_price.
func Fold(key string) string { return keyMarks.Replace(units.Word(key)) }

func keyOf(pair *ast.MappingValueNode) string { return strings.TrimSpace(pair.Key.GetToken().Value) }

// conform checks a value against the type that it is for, and returns it spelt as the library's decoder needs it.
// Given the file as it was typed, that would read a password 007 as 7 and a rate of 2.5 as 2, skip an empty key,
// tell Token from token, and take neither yes for true nor one value for a list.
func conform(e entry, t reflect.Type) (ast.Node, error) {
	own, decodesItself := reflect.New(t).Interface().(yaml.NodeUnmarshaler)
	switch kind := t.Kind(); {
	case kind == reflect.Interface, kind == reflect.Map && isEmpty(e.value): // the latter is a section whose entries are commented out
		return e.value, nil
	case isEmpty(e.value):
		return nil, e.bad(msg.NoValue.With())
	case decodesItself: // tried here, where a mistake's key is known
		return e.value, e.bad(own.UnmarshalYAML(e.value))
	case kind == reflect.Pointer:
		return conform(e, t.Elem())
	case kind == reflect.Struct:
		return conformMapping(e, Fold, func(inner entry) (reflect.Type, error) { return fieldFor(inner, t) })
	case kind == reflect.Map: // its keys are the user's own names
		return conformMapping(e, strings.TrimSpace, func(entry) (reflect.Type, error) { return t.Elem(), nil })
	case kind == reflect.Slice:
		return conformList(e, t.Elem())
	}
	scalar, err := conformScalar(e.value, t)
	return scalar, e.bad(err)
}

func conformScalar(node ast.Node, t reflect.Type) (ast.Node, error) {
	text, err := textOf(node)
	if err != nil || t.Kind() == reflect.String {
		return ast.String(spelt(text)), err
	}
	if t.Kind() == reflect.Bool {
		truth, err := units.Bool(text)
		return ast.Bool(spelt(strconv.FormatBool(truth))), err
	}
	n, err := strconv.ParseInt(units.Word(text), 10, 64)
	number := ast.Integer(spelt(strconv.FormatInt(n, 10)))
	if err != nil || yaml.NodeToValue(number, reflect.New(t).Interface()) != nil { // the library knows the type's range
		return nil, msg.WantCount.With()
	}
	return number, nil
}

func spelt(text string) *token.Token { return token.String(text, text, &token.Position{}) }

func conformMapping(e entry, spell func(key string) string, typeOf func(entry) (reflect.Type, error)) (ast.Node, error) {
	entries, err := e.entries(spell)
	if err != nil {
		return nil, err
	}
	mapping := ast.Mapping(e.value.GetToken(), false)
	for _, inner := range entries {
		t, err := typeOf(inner)
		if err != nil {
			return nil, err
		}
		value, err := conform(inner, t)
		if err != nil {
			return nil, err
		}
		key := spelt(spell(inner.key))
		mapping.Values = append(mapping.Values, ast.MappingValue(key, ast.String(key), value))
	}
	return mapping, nil
}

// conformList takes one value for a list of one.
func conformList(e entry, t reflect.Type) (ast.Node, error) {
	items := []ast.Node{e.value}
	if given, ok := e.value.(*ast.SequenceNode); ok {
		items = given.Values
	}
	list := ast.Sequence(e.value.GetToken(), false)
	for _, item := range items {
		value, err := conform(entry{e.key, lineOf(item), item}, t)
		if err != nil {
			return nil, err
		}
		list.Values = append(list.Values, value)
	}
	return list, nil
}

// entries returns a mapping's, in order. same says which keys count as one.
func (e entry) entries(same func(string) string) ([]entry, error) {
	mapping, ok := e.value.(*ast.MappingNode)
	if !ok {
		return nil, e.bad(msg.WantKeys.With())
	}
	var all []entry
	seen := map[string]int{}
	for _, pair := range mapping.Values {
		inner := entry{keyOf(pair), lineOf(pair.Key), pair.Value}
		if first, twice := seen[same(inner.key)]; twice {
			return nil, inner.bad(msg.GivenTwice.With("other", first))
		}
		all, seen[same(inner.key)] = append(all, inner), inner.line
	}
	return all, nil
}

// fieldsOf returns the types of a struct's fields by their keys.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		if key := field.Tag.Get("yaml"); key != "" {
			fields[key] = field.Type
		}
	}
	return fields
}

// fieldFor returns the type of the field that an entry names, or suggests the nearest keys.
func fieldFor(e entry, t reflect.Type) (reflect.Type, error) {
	fields := fieldsOf(t)
	if field, known := fields[Fold(e.key)]; known {
		return field, nil
	}
	near := suggest.NearBy(e.key, slices.Collect(maps.Keys(fields)), Fold)
	if isEmpty(e.value) { // such as what follows a comma in a password without quotes
		e.key = suggest.Hidden
	}
	return nil, At(e.line, "", msg.NoSuchKey.With("key", suggest.Quotable(e.key), "near", near))
}
