package msg

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func fieldsOf(text string) []string {
	fields := regexp.MustCompile(`\{\w+\}`).FindAllString(text, -1)
	slices.Sort(fields)
	return slices.Compact(fields)
}

func TestBothLanguagesHaveTheSameFields(t *testing.T) {
	for code, entry := range catalogue {
		if entry.zh == "" || !slices.Equal(fieldsOf(entry.en), fieldsOf(entry.zh)) {
			t.Errorf("%s: %v in English, %v in Chinese", code, fieldsOf(entry.en), fieldsOf(entry.zh))
		}
	}
}

// inspectSource visits every node of the program's source, tests excepted.
func inspectSource(t *testing.T, visit func(file string, node ast.Node)) {
	t.Helper()
	inspect := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		ast.Inspect(file, func(node ast.Node) bool { visit(filepath.ToSlash(path), node); return true })
		return err
	}
	if err := errors.Join(filepath.WalkDir("..", inspect), filepath.WalkDir("../../bidding", inspect), filepath.WalkDir("../../provider", inspect), filepath.WalkDir("../../tools", inspect)); err != nil {
		t.Fatal(err)
	}
}

func literal(expr ast.Expr) string {
	if lit, ok := expr.(*ast.BasicLit); ok {
		text, _ := strconv.Unquote(lit.Value)
		return text
	}
	return ""
}

// templateName returns X for the expression msg.X.
func templateName(node ast.Node) string {
	if selector, ok := node.(*ast.SelectorExpr); ok && fmt.Sprint(selector.X) == "msg" {
		return selector.Sel.Name
	}
	return ""
}

// The compiler cannot check field names, so this test reads the source.
func TestEveryEntryIsUsedWithExactlyItsFields(t *testing.T) {
	templates, used := map[string]*Template{}, map[string]bool{"Unexpected": true}
	inspectSource(t, func(file string, node ast.Node) {
		if spec, ok := node.(*ast.ValueSpec); ok && strings.HasPrefix(file, "../msg/") && len(spec.Values) == 1 {
			if call, ok := spec.Values[0].(*ast.CallExpr); ok && catalogue[literal(call.Args[0])] != nil {
				templates[spec.Names[0].Name] = catalogue[literal(call.Args[0])]
				if file == "../msg/retired.go" {
					used[spec.Names[0].Name] = true
				}
			}
		}
	})
	if len(templates) != len(catalogue) {
		t.Fatalf("found %d of %d entries", len(templates), len(catalogue))
	}

	inspectSource(t, func(file string, node ast.Node) {
		used[templateName(node)] = true
		call, ok := node.(*ast.CallExpr)
		if !ok {
			return
		}
		if with, ok := call.Fun.(*ast.SelectorExpr); ok && with.Sel.Name == "With" && templates[templateName(with.X)] != nil {
			given := ""
			for i := 0; i < len(call.Args); i += 2 {
				given += "{" + literal(call.Args[i]) + "}"
			}
			if want := fieldsOf(templates[templateName(with.X)].en); !slices.Equal(fieldsOf(given), want) || len(call.Args) != 2*len(want) {
				t.Errorf("%s: %s is given %s, and needs %v", file, templateName(with.X), given, want)
			}
		}
	})
	for name := range templates {
		if !used[name] {
			t.Errorf("%s is never said", name)
		}
	}
}

func TestAMessageIsWordedOnlyWhenShown(t *testing.T) {
	cause := errors.New("\x1b[2J{detail}")
	data, err := json.Marshal(Unexpected.With("detail", cause))
	var stored Message
	if err != nil || json.Unmarshal(data, &stored) != nil {
		t.Fatal(string(data), err)
	}
	if got := stored.In(Chinese); got != "意外错误：[2J{detail}" {
		t.Errorf("got %q", got)
	}
	if wrapped := fmt.Errorf("x: %w", From(cause)); !errors.Is(wrapped, cause) || !Unexpected.Is(wrapped) {
		t.Error("the cause or the code was lost")
	}
}

func TestDurations(t *testing.T) {
	for want, d := range map[string]time.Duration{
		"250ms": 250 * time.Millisecond, "10s": 10 * time.Second, "30m": 30 * time.Minute, "1m30s": 90 * time.Second,
		"2h": 2*time.Hour + time.Second, "10h10m": 610 * time.Minute,
	} {
		if got := Format(d); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
