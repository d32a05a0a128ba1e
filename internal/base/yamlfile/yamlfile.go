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
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/gpu-snipe/snipe/internal/base/textfile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// The limits on a file. Depth, values and text are counted with every alias written out.
const (
	largestFile = 256 << 10
	deepest     = 32
	maxValues   = 10_000
	maxText     = 1 << 20
)

// Read returns a file's bytes for [Decode].
func Read(path string) ([]byte, error) { return textfile.Read(path, largestFile) }

// Decode fills what v points to from data. Unknown, repeated and empty keys are errors; an empty file is not.
// After an error v has only the file's version, which may explain it: a later format can have keys that this one lacks.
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
	if root == nil || err != nil || isEmpty(root) {
		return Outline{}, err
	}
	if err := DecodeNode(root, v); err != nil {
		_ = DecodeNode(onlyVersion(root), v) // the first error is the one to report
		return Outline{}, err
	}
	return outlineOf(1, root), nil
}

// onlyVersion returns a file without its other keys.
func onlyVersion(root ast.Node) ast.Node {
	mapping, ok := root.(*ast.MappingNode)
	if !ok {
		return root
	}
	other := func(pair *ast.MappingValueNode) bool { return Fold(keyOf(pair)) != "version" }
	return ast.Mapping(mapping.Start, false, slices.DeleteFunc(slices.Clone(mapping.Values), other)...)
}

// DecodeNode is [Decode] for the node that a [yaml.NodeUnmarshaler] is handed.
func DecodeNode(node ast.Node, v any) error {
	node, err := conform(entry{line: lineOf(node), value: node}, reflect.TypeOf(v).Elem())
	if err != nil {
		return err
	}
	return worded(yaml.NodeToValue(node, v))
}

// worded turns an error of the library into a message. Its own text would quote the lines around the mistake.
func worded(err error) error {
	located, ok := errors.AsType[yaml.Error](err)
	if !ok || located.GetToken() == nil {
		return err
	}
	line, detail := located.GetToken().Position.Line, located.GetMessage()
	if strings.Contains(detail, "escape") {
		return At(line, "", msg.BackslashInQuotes.With())
	}
	return At(line, "", msg.NotYAML.With("detail", detail))
}

// checkEncoding refuses undecodable bytes anywhere but in a comment.
func checkEncoding(text string, tokens token.Tokens) error {
	comments := map[int]string{}
	for _, t := range tokens {
		if t.Type == token.CommentType {
			comments[t.Position.Line] = "#" + t.Value
		}
	}
	return textfile.Check(text, func(number int, line string) string {
		return strings.TrimSuffix(string([]rune(line)), comments[number]) // the lexer has read the line as runes too
	})
}

// parse returns the one document, if there is one, without anchors, aliases and merges.
func parse(text string) (root ast.Node, err error) {
	tokens := lexer.Tokenize(text + "\n")
	if err := checkEncoding(text, tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, worded(err)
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
