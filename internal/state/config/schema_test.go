package config

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

var updateSchemas = flag.Bool("update-schemas", false, "rewrite the schemas in configs")

func TestSchemas(t *testing.T) {
	for name, c := range map[string]struct {
		schema *Schema
		sound  string
		wrong  []string
	}{
		"config": {FileSchema(), "../../../configs/config.yaml", []string{"acounts: {}", "accounts: {a: {rate: fast}}", "schedules: {a: {job: {max_prize: 2}}}"}},
		"job":    {JobSchema(), "../../../examples/*/job.yaml", []string{"max_prize: 2", "gpus: [1, 2]"}},
	} {
		path := "../../../configs/" + name + ".schema.json"
		if *updateSchemas {
			_ = os.WriteFile(path, c.schema.JSON(), 0o644) // read back below
		}
		if committed, _ := os.ReadFile(path); !bytes.Equal(committed, c.schema.JSON()) {
			t.Fatalf("%s is out of date: go test ./internal/state/config -update-schemas", path)
		}
		compiled, err := jsonschema.NewCompiler().Compile(path)
		files, _ := filepath.Glob(c.sound)
		if err != nil || len(files) == 0 {
			t.Fatal(files, err)
		}
		validate := func(text []byte) error {
			asJSON, _ := yaml.YAMLToJSON(text)
			document, err := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
			if err != nil {
				t.Fatal(err)
			}
			return compiled.Validate(document)
		}
		for _, file := range files {
			if text, err := os.ReadFile(file); err != nil || validate(text) != nil {
				t.Error(file, err, validate(text))
			}
		}
		for _, text := range c.wrong {
			if validate([]byte(text)) == nil {
				t.Errorf("the %s schema accepts %s", name, text)
			}
		}
	}
}
