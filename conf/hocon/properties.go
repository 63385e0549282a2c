package hocon

import (
	"cmp"
	"slices"
	"strings"

	"github.com/breakerpanel/breakerpanel/conf/internal/properties"
)

// properties reads a Java properties file as the HOCON specification maps it: dots nest, every value is a string,
// and a key that has both a value and keys beneath it keeps only those.
func (p *parser) properties(into *objectNode) {
	var fields []Field
	for e, err := range properties.Read(p.rest) {
		if p.at.line = e.Line; err != nil {
			p.at.fail("%w", err)
		} else if e.Comment {
			continue
		}
		p.checked(e.Text)
		dots := strings.Count(e.Key, ".")
		p.at.checkDepth(p.depth + dots)
		p.reader.spend(p.at, valueCost+stepCost*dots)
		fields = append(fields, Field{strings.Split(e.Key, "."), &Value{at: p.at, kind: String, text: e.Value}})
	}
	// With the longer paths last, objects win.
	slices.SortStableFunc(fields, func(a, b Field) int { return cmp.Compare(len(a.Path), len(b.Path)) })
	for _, f := range fields {
		p.assign(into, f.Value.at, f.Path, f.Value)
	}
}
