package hocon

import (
	"encoding/json"
	"strconv"
)

// Any returns the value as plain Go data: map[string]any, []any, string, int64, float64, bool or nil.
// What is missing or unresolved becomes nil.
func (v *Value) Any() any {
	switch v.Kind() {
	case Bool:
		return v.text == "true"
	case Number:
		if n, err := strconv.ParseInt(v.text, 10, 64); err == nil {
			return n
		}
		f, _ := v.Float() // every Number is a valid float
		return f
	case String:
		return v.text
	case List:
		items := make([]any, v.Len())
		for i, item := range v.body.items {
			items[i] = item.Any()
		}
		return items
	case Object:
		fields := make(map[string]any, v.Len())
		for key, field := range v.Fields() {
			fields[key] = field.Any()
		}
		return fields
	}
	return nil
}

// MarshalJSON writes the value as JSON, with keys sorted. It fails if any part is [Unresolved].
func (v *Value) MarshalJSON() ([]byte, error) {
	if err := v.Err(); err != nil {
		return nil, err
	}
	return json.Marshal(v.Any())
}
