package runpod_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/runpod"
)

// spec is the vendor's OpenAPI file, which is not part of this repository.
type spec struct {
	Paths      map[string]map[string]json.RawMessage
	Components struct{ Parameters map[string]parameter }
	compiler   *jsonschema.Compiler
}

type parameter struct {
	Name   string
	Schema struct{ Type string }
}

type operation struct {
	Parameters []struct {
		Ref string `json:"$ref"`
	}
	RequestBody struct {
		Content map[string]struct {
			Schema struct {
				Ref string `json:"$ref"`
			}
		}
	}
}

func loadSpec(t *testing.T) *spec {
	text, err := os.ReadFile("../../../shared/data/openapi/runpod-v2-beta-2026-08.yaml")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("RunPod's specification is not beside the repository")
	}
	document, s := must(yaml.YAMLToJSON(must(text, err))), &spec{compiler: jsonschema.NewCompiler()}
	if err := errors.Join(json.Unmarshal(document, s), s.compiler.AddResource("mem:spec", must(jsonschema.UnmarshalJSON(bytes.NewReader(document))))); err != nil {
		t.Fatal(err)
	}
	return s
}

var (
	podID = regexp.MustCompile(`^/v2/pods/[^/]+`)
	// laterFields came with the release after this specification.
	laterFields = regexp.MustCompile(`,"startSsh":true|,"minCudaVersion":"[\d.]+"`)
)

func (s *spec) check(r *http.Request, body []byte) error {
	var op operation
	if json.Unmarshal(s.Paths[podID.ReplaceAllString(r.URL.Path, "/v2/pods/{id}")][strings.ToLower(r.Method)], &op) != nil {
		return errors.New("there is no such operation")
	}
	query := r.URL.Query()
	for _, p := range op.Parameters {
		known := s.Components.Parameters[strings.TrimPrefix(p.Ref, "#/components/parameters/")]
		if !query.Has(known.Name) {
			continue
		}
		var value any = query.Get(known.Name)
		switch known.Schema.Type {
		case "array":
			value = []any{value}
		case "integer":
			value = must(strconv.Atoi(query.Get(known.Name)))
		}
		if err := must(s.compiler.Compile("mem:spec" + p.Ref + "/schema")).Validate(value); err != nil {
			return err
		}
		query.Del(known.Name)
	}
	schema := op.RequestBody.Content[r.Header.Get("Content-Type")].Schema.Ref
	switch {
	case len(query) > 0:
		return errors.New("unknown parameters: " + query.Encode())
	case (schema == "") != (len(body) == 0):
		return errors.New("a body is missing, or not wanted")
	case schema == "":
		return nil
	}
	return must(s.compiler.Compile("mem:spec" + schema)).Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(laterFields.ReplaceAll(body, nil)))))
}

func TestRequestsMeetTheVendorsSpecification(t *testing.T) {
	spec := loadSpec(t)
	synctest.Test(t, func(t *testing.T) {
		fake := sandbox.FakeMarketOf("runpod")
		fleet := sandbox.NewAutoDL(sandbox.FleetOptions{Hosts: fake.Hosts, Machines: &sandbox.NoMachines{}}).Fleet
		defer fleet.Close()
		market := fake.Serve(fleet)
		checking := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var body []byte
			if r.Body != nil {
				body = must(io.ReadAll(r.Body))
				r.Body = io.NopCloser(bytes.NewReader(body))
			}
			if err := spec.check(r, body); err != nil {
				t.Errorf("%s %s %s: %v", r.Method, r.URL, body, err)
			}
			market.ServeHTTP(w, r)
		})
		account := must(runpod.Driver().Open(provider.Config{Token: sandbox.Token, HTTP: &http.Client{Transport: sandbox.Transport{Handler: checking}}}))

		wanted := request()
		wanted.Regions, wanted.DiskBytes = []string{"EU-CZ-1"}, 1
		must(account.Models(t.Context()))
		search := must(account.Search(t.Context(), wanted))
		id := must(search.Acquire(t.Context(), must(search.Look(t.Context(), 1)).Offers[0], "x"))
		must(account.Claims(t.Context()))
		starter, _ := provider.As[provider.Starter](account)
		releaser, _ := provider.As[provider.Releaser](account)
		stopped := account.Stop(t.Context(), id)
		time.Sleep(time.Second)
		if err := errors.Join(stopped, starter.Start(t.Context(), id), releaser.Release(t.Context(), id)); err != nil {
			t.Error(err)
		}
	})

	bid := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "/v2/pods", nil))
	bid.Header.Set("Content-Type", "application/json")
	if err := spec.check(bid, []byte(`{"name":"x","image":"y","gpu":{"id":"z"},"bid":1}`)); err == nil || !strings.Contains(err.Error(), "bid") {
		t.Errorf("an unknown field got %v", err)
	}
}
