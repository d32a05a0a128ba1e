package yamlfile

import (
	"slices"

	"github.com/goccy/go-yaml/ast"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// expanded is a node without aliases, and how large it would be if what they share were written out.
type expanded struct {
	node          ast.Node
	values, depth int
}

// anchors are those seen so far. One is known only after its own end, so none can contain itself.
type anchors map[string]expanded

func (a anchors) expand(node ast.Node) (expanded, error) {
	var children []*ast.Node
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
	case *ast.SequenceNode:
		for i := range node.Values {
			children = append(children, &node.Values[i])
		}
	case *ast.MappingNode:
		for _, pair := range node.Values {
			children = append(children, &pair.Value)
		}
	}

	whole := expanded{node: node, values: 1}
	for _, child := range children {
		inner, err := a.expand(*child)
		if err != nil {
			return whole, err
		}
		*child, whole.values, whole.depth = inner.node, whole.values+inner.values, max(whole.depth, inner.depth+1)
		if whole.depth > deepest {
			return whole, At(lineOf(node), "", msg.NestedTooDeep.With("most", deepest))
		} else if whole.values > maxValues {
			return whole, At(lineOf(node), "", msg.TooManyValues.With("most", maxValues))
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
