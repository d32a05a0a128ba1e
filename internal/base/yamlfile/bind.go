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

func (e entry) bad(cause error) error {
	if cause == nil {
		return nil
	}
	return At(e.line, suggest.Quotable(e.key), cause)
}

var keyMarks = strings.NewReplacer("-", "_", " ", "_")

// Fold returns a key as struct tags spell it, so that Max-Price is max_price.
func Fold(key string) string { return keyMarks.Replace(units.Word(key)) }

func keyOf(pair *ast.MappingValueNode) string { return strings.TrimSpace(pair.Key.GetToken().Value) }

// bind stores a value. The library's own decoder would read a password 007 as 7 and a rate of 2.5 as 2, skip an empty key,
// and tell Token from token.
func bind(e entry, to reflect.Value) error {
	kind := to.Kind()
	if isEmpty(e.value) {
		if kind == reflect.Map || kind == reflect.Interface || e.key == "" { // a section whose entries are commented out
			return nil
		}
		return e.bad(msg.NoValue.With())
	}
	if own, ok := to.Addr().Interface().(yaml.NodeUnmarshaler); ok {
		err := own.UnmarshalYAML(e.value)
		if cause, worded := errors.AsType[*msg.Message](err); worded && !msg.AtLine.Is(cause) {
			return e.bad(cause)
		}
		return err
	}
	switch kind {
	case reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		return bind(e, to.Elem())
	case reflect.Struct:
		return bindStruct(e, to)
	case reflect.Map:
		return bindMap(e, to)
	case reflect.Slice:
		return bindList(e, to)
	case reflect.Interface:
		return yaml.NodeToValue(e.value, to.Addr().Interface())
	}
	return e.bad(bindScalar(e.value, to))
}

func bindScalar(node ast.Node, to reflect.Value) error {
	text, err := textOf(node)
	switch {
	case err != nil:
		return err
	case to.Kind() == reflect.String:
		to.SetString(text)
		return nil
	case to.Kind() == reflect.Bool:
		truth, err := units.Bool(text)
		to.SetBool(truth)
		return err
	}
	switch n, err := strconv.ParseInt(units.Word(text), 10, 64); {
	case err == nil && to.CanInt() && !to.OverflowInt(n):
		to.SetInt(n)
	case err == nil && to.CanUint() && n >= 0 && !to.OverflowUint(uint64(n)):
		to.SetUint(uint64(n))
	default:
		return msg.WantCount.With()
	}
	return nil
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

// fieldsOf returns a struct's fields by their keys.
func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "" && key != "-" {
			fields[key] = field
		}
	}
	return fields
}

func bindStruct(e entry, to reflect.Value) error {
	entries, err := e.entries(Fold)
	fields := fieldsOf(to.Type())
	for _, inner := range entries {
		field, known := fields[Fold(inner.key)]
		if !known {
			near := suggest.NearBy(inner.key, slices.Collect(maps.Keys(fields)), Fold)
			if isEmpty(inner.value) { // such as what follows a comma in a password without quotes
				inner.key = suggest.Hidden
			}
			return At(inner.line, "", msg.NoSuchKey.With("key", suggest.Quotable(inner.key), "near", near))
		}
		if err := bind(inner, to.FieldByIndex(field.Index)); err != nil {
			return err
		}
	}
	return err
}

// bindMap keeps the keys as typed: they are the user's own names.
func bindMap(e entry, to reflect.Value) error {
	entries, err := e.entries(strings.TrimSpace)
	to.Set(reflect.MakeMap(to.Type()))
	for _, inner := range entries {
		value := reflect.New(to.Type().Elem()).Elem()
		if err := bind(inner, value); err != nil {
			return err
		}
		to.SetMapIndex(reflect.ValueOf(inner.key).Convert(to.Type().Key()), value)
	}
	return err
}

// bindList takes one value for a list of one.
func bindList(e entry, to reflect.Value) error {
	items := []ast.Node{e.value}
	if list, ok := e.value.(*ast.SequenceNode); ok {
		items = list.Values
	}
	to.Set(reflect.MakeSlice(to.Type(), len(items), len(items)))
	for i, item := range items {
		if err := bind(entry{e.key, lineOf(item), item}, to.Index(i)); err != nil {
			return err
		}
	}
	return nil
}
