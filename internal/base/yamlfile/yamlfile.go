// Package yamlfile decodes the YAML files that people write. It forgives how they were typed and saved, refuses what
// is unknown or ambiguous with its line, and never quotes what may be a secret.
package yamlfile

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"github.com/gpu-snipe/snipe/internal/base/textfile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// The limits on a file. Depth and values are counted with every alias written out.
const (
	largestFile = 256 << 10
	deepest     = 32
	maxValues   = 10_000
)

// Read returns a file's bytes for [Decode].
func Read(path string) ([]byte, error) { return textfile.Read(path, largestFile) }

// Decode fills what v points to from data. Unknown, repeated and empty keys are errors; an empty file is not.
func Decode(data []byte, v any) error {
	_, err := DecodeOutlined(data, v)
	return err
}

// DecodeOutlined is [Decode], and also says where the keys are.
func DecodeOutlined(data []byte, v any) (Outline, error) {
	if len(data) > largestFile {
		return Outline{}, msg.FileTooLarge.With("most", largestFile>>10)
	}
	text, err := repair(textfile.Decode(data), reflect.TypeOf(v))
	if err != nil {
		return Outline{}, err
	}
	root, err := parse(text)
	if root == nil || err != nil {
		return Outline{}, err
	}
	versionFirst(root)
	return outlineOf(1, root), DecodeNode(root, v)
}

// versionFirst has a file's version decoded before any mistake ends the decoding: a later format may have keys that this one lacks.
func versionFirst(root ast.Node) {
	if mapping, ok := root.(*ast.MappingNode); ok {
		if at := slices.IndexFunc(mapping.Values, func(pair *ast.MappingValueNode) bool { return Fold(keyOf(pair)) == "version" }); at > 0 {
			mapping.Values = slices.Concat(mapping.Values[at:at+1], mapping.Values[:at], mapping.Values[at+1:])
		}
	}
}

// DecodeNode is [Decode] for the node that a [yaml.NodeUnmarshaler] is handed.
func DecodeNode(node ast.Node, v any) error {
	return bind(entry{line: lineOf(node), value: node}, reflect.ValueOf(v).Elem())
}

// parse returns the one document, if there is one, without anchors, aliases and merges.
func parse(text string) (root ast.Node, err error) {
	file, err := parser.ParseBytes([]byte(text+"\n"), 0, parser.AllowDuplicateMapKey())
	if located, ok := errors.AsType[yaml.Error](err); ok && located.GetToken() != nil {
		// Error would quote the lines around it.
		line, detail := located.GetToken().Position.Line, located.GetMessage()
		if strings.Contains(detail, "escape") {
			return nil, At(line, "", msg.BackslashInQuotes.With())
		}
		return nil, At(line, "", msg.NotYAML.With("detail", detail))
	} else if err != nil {
		return nil, err
	}
	for _, document := range file.Docs {
		if _, directive := document.Body.(*ast.DirectiveNode); directive || document.Body == nil {
			continue
		} else if root != nil {
			return nil, At(lineOf(document.Body), "", msg.SecondDocument.With())
		}
		root = document.Body
	}
	if root == nil {
		return nil, nil
	}
	flat, err := anchors{}.expand(root)
	return flat.node, err
}

// At says where in a file something is wrong. A line or a key that is not known is left out.
func At(line int, key string, cause error) error {
	if key != "" {
		cause = msg.AtKey.With("key", key, "detail", cause)
	}
	if line > 0 {
		cause = msg.AtLine.With("line", line, "detail", cause)
	}
	return cause
}

func lineOf(node ast.Node) int { return node.GetToken().Position.Line }
