package formats

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

// MapName stands for the file of values that came from a map.
const MapName = "map"

var mapOrigin = hocon.Origin{File: MapName}

// ReadMap returns the values of a map, whose keys may be nested, dotted or both.
func (f *Files) ReadMap(values map[string]any) (hocon.Source, error) {
	document := f.flatten(nil, "", reflect.ValueOf(values), 0)
	for i, p := range document {
		if strings.Contains(p.Key, ".[") { // koanf and viper keep the brackets that Spring's YAML has around an id.
			document[i].Key = unbracket(p.Key)
		}
	}
	f.LostCase = !slices.ContainsFunc(document, func(p Property) bool { return p.Key != strings.ToLower(p.Key) })
	return f.source(MapName, document), f.err
}

// flatten appends the properties of a map, in the order of their keys. A nil value sets nothing.
func (f *Files) flatten(all []Property, prefix string, m reflect.Value, depth int) []Property {
	type field struct {
		key   string
		value reflect.Value
	}
	var fields []field
	for key, value := range m.Seq2() {
		full := join(prefix, scalarText(concrete(key)))
		if !f.admit(mapOrigin, visitCost+2*len(full), depth) {
			return all
		}
		fields = append(fields, field{full, concrete(value)})
	}
	slices.SortFunc(fields, func(a, b field) int { return cmp.Compare(a.key, b.key) })
	for _, field := range fields {
		if field.value.Kind() == reflect.Map && field.value.Len() > 0 {
			all = f.flatten(all, field.key, field.value, depth+1)
		} else if v := f.valueOf(field.value, depth+1); v != nil {
			all = append(all, Property{field.key, v})
		}
	}
	return all
}

func (f *Files) valueOf(v reflect.Value, depth int) *hocon.Value {
	switch {
	case !f.admit(mapOrigin, valueCost, depth), !v.IsValid():
		return nil
	case v.Kind() == reflect.Map:
		return f.tree(mapOrigin, f.flatten(nil, "", v, depth), false)
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Array:
		var items []*hocon.Value
		for i := 0; i < v.Len() && f.err == nil; i++ {
			items = append(items, f.valueOf(concrete(v.Index(i)), depth+1))
		}
		return hocon.NewList(mapOrigin, items...)
	}
	return hocon.NewString(mapOrigin, scalarText(v))
}

// concrete looks through an interface, and then through a pointer.
func concrete(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return reflect.Indirect(v)
}

// scalarText writes a value as a file would. A struct with no String method gives the name of its type.
func scalarText(v reflect.Value) string {
	if !v.IsValid() {
		return ""
	}
	if _, says := reflect.TypeAssert[fmt.Stringer](v); says || v.CanInt() || v.CanUint() || v.CanFloat() || v.Kind() == reflect.Bool {
		return fmt.Sprint(v)
	}
	return v.String()
}
