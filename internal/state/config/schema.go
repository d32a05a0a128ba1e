package config

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/yamlfile"
	"github.com/gpu-snipe/snipe/internal/model/job"
)

// Schema is a JSON Schema, in the draft that editors know best. It describes keys and shapes, not what a value may say.
type Schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Type        []string           `json:"type,omitempty"`
	AnyOf       []*Schema          `json:"anyOf,omitempty"`
	Items       *Schema            `json:"items,omitempty"`
	Properties  map[string]*Schema `json:"properties,omitempty"`
	// Others is false, or the *Schema of the keys that Properties lacks.
	Others      any                `json:"additionalProperties,omitempty"`
	Definitions map[string]*Schema `json:"definitions,omitempty"`
}

const dialect = "http://json-schema.org/draft-07/schema#"

func ofType(types ...string) *Schema   { return &Schema{Type: types} }
func defined(name string) *Schema      { return &Schema{Ref: "#/definitions/" + name} }
func listOf(item *Schema) *Schema      { return &Schema{Type: []string{"array", "null"}, Items: item} }
func mappingOf(others any) *Schema     { return &Schema{Type: []string{"object", "null"}, Others: others} }
func anyOf(choices ...*Schema) *Schema { return &Schema{AnyOf: choices} }

// definitions are the shapes of [yamlfile.Scalar] and [yamlfile.Values].
func definitions() map[string]*Schema {
	return map[string]*Schema{
		"value":  ofType("string", "number", "boolean", "null"),
		"values": anyOf(defined("value"), listOf(defined("value")), mappingOf(anyOf(defined("value"), listOf(defined("value"))))),
	}
}

// FileSchema describes the configuration file. It is read off the types that the file is decoded into.
func FileSchema() *Schema {
	s := schemaOf(reflect.TypeFor[file]())
	s.Dialect, s.Title, s.Definitions = dialect, "snipe configuration", definitions()
	s.Definitions["job"] = jobKeys()
	return s
}

// JobSchema describes a job file. It is read off the settings.
func JobSchema() *Schema {
	s := jobKeys()
	s.Dialect, s.Title, s.Definitions = dialect, "snipe job", definitions()
	return s
}

func jobKeys() *Schema {
	s := mappingOf(false)
	s.Properties = map[string]*Schema{"version": ofType("integer")}
	add := func(name, shape, description string) {
		// That draft ignores whatever stands beside a reference.
		key := &Schema{Description: description, AnyOf: []*Schema{defined(shape)}}
		s.Properties[name] = defined(shape)
		s.Properties[strings.ReplaceAll(name, "-", "_")] = key
	}
	add("command", "values", "what to run: a shell line, or a list of words")
	add("resume-command", "values", "what to run instead when there is a checkpoint to resume")
	for _, setting := range job.NewDraft().Settings() {
		shape := "value"
		if setting.TakesList() {
			shape = "values"
		}
		add(setting.Name, shape, strings.ReplaceAll(setting.Usage, "`", ""))
	}
	return s
}

func schemaOf(t reflect.Type) *Schema {
	switch t {
	case reflect.TypeFor[job.Keys]():
		return defined("job")
	case reflect.TypeFor[JobRef]():
		return anyOf(ofType("string"), defined("job"))
	case reflect.TypeFor[Selection]():
		return anyOf(ofType("boolean"), listOf(defined("value")))
	case reflect.TypeFor[yamlfile.Values]():
		return defined("values")
	case reflect.TypeFor[string](), reflect.TypeFor[yamlfile.Scalar](), reflect.TypeFor[Duration](), reflect.TypeFor[rate](), reflect.TypeFor[amount]():
		return defined("value")
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem())
	case reflect.Bool:
		return ofType("boolean")
	case reflect.Int, reflect.Uint32:
		return ofType("integer")
	case reflect.Slice:
		return listOf(schemaOf(t.Elem()))
	case reflect.Map:
		return mappingOf(schemaOf(t.Elem()))
	case reflect.Struct:
		s := mappingOf(false)
		s.Properties = map[string]*Schema{}
		for field := range t.Fields() {
			if key := field.Tag.Get("yaml"); key != "" {
				s.Properties[key] = schemaOf(field.Type)
			}
		}
		return s
	}
	panic(fmt.Sprint("config: no schema for ", t))
}

// JSON returns the schema as a file.
func (s *Schema) JSON() []byte {
	data, _ := json.MarshalIndent(s, "", "  ") // cannot fail: a schema is plain data
	return append(data, '\n')
}
