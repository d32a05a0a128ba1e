package yamlfile

import (
	"slices"

	"github.com/goccy/go-yaml/ast"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// expanded is a node without aliases, and how large it would be if what they share were written out.
type expanded struct {
	node                 ast.Node
	values, depth, bytes int
}

func (e expanded) checkLimits() error {
	switch {
	case e.depth > deepest:
		return msg.NestedTooDeep.With("most", deepest)
	case e.values > maxValues:
		return msg.TooManyValues.With("most", maxValues)
	case e.bytes > maxText:
		return msg.TooMuchText.With("most", maxText>>10)
	}
	return nil
}

// anchors are those seen so far. One is known only after its own end, so none can contain itself.
type anchors map[string]expanded

// expand replaces aliases and merges. The library would do so without a limit, and would refuse or lose a key that overrides a merged one.
func (a anchors) expand(node ast.Node) (expanded, error) {
	var children []*ast.Node
	whole := expanded{node: node, values: 1, bytes: len(node.GetToken().Value)}
	switch node := node.(type) {
	case *ast.AnchorNode:
		inner, err := a.expand(node.Value)
		a[node.Name.GetToken().Value] = inner
		return inner, err
	case *ast.AliasNode:
		if inner, ok := a[node.Value.GetToken().Value]; ok {
			return inner, nil
		}
		return expanded{}, At(lineOf(node), "", msg.NoSuchAnchor.With())
	case *ast.TagNode:
		if node.Start.Value == "!!str" && node.Value != nil { // every value is read as text anyway
			return a.expand(node.Value)
		}
		return expanded{}, At(lineOf(node), "", msg.NeedsQuotes.With())
	case *ast.NullNode:
		if node.Token.Value == "~" { // not YAML's null here, but the home folder
			whole.node = ast.String(node.Token)
		}
	case *ast.LiteralNode:
		whole.bytes = len(node.Value.Value)
	case *ast.SequenceNode:
		for i := range node.Values {
			children = append(children, &node.Values[i])
		}
	case *ast.MappingNode:
		for _, pair := range node.Values {
			children, whole.bytes = append(children, &pair.Value), whole.bytes+len(keyOf(pair))
		}
	}

	for _, child := range children {
		inner, err := a.expand(*child)
		if err != nil {
			return whole, err
		}
		*child = inner.node
		whole.values += inner.values
		whole.bytes += inner.bytes
		whole.depth = max(whole.depth, inner.depth+1)
		if err := whole.checkLimits(); err != nil {
			return whole, At(lineOf(node), "", err)
		}
	}
	if mapping, ok := node.(*ast.MappingNode); ok {
		return whole, merge(mapping)
	}
	return whole, nil
}

// merge replaces each << by the pairs that it stands for, but for keys that the mapping has already.
func merge(mapping *ast.MappingNode) error {
	var own []*ast.MappingValueNode
	var sources []ast.Node
	has := map[string]bool{}
	for _, pair := range mapping.Values {
		if !pair.Key.IsMergeKey() {
			own, has[Fold(keyOf(pair))] = append(own, pair), true
		} else if list, ok := pair.Value.(*ast.SequenceNode); ok {
			sources = slices.Concat(sources, list.Values)
		} else {
			sources = append(sources, pair.Value)
		}
	}
	for _, source := range sources {
		shared, ok := source.(*ast.MappingNode)
		if !ok {
			return At(lineOf(mapping), "<<", msg.WantKeys.With())
		}
		for _, pair := range shared.Values {
			if key := Fold(keyOf(pair)); !has[key] {
				own, has[key] = append(own, pair), true
			}
		}
	}
	mapping.Values = own
	return nil
}
