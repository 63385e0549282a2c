package hocon

import "encoding/json"

// KoanfParser implements the Parser interface of github.com/knadh/koanf/v2.
type KoanfParser struct {
	// Name is the file that errors name and includes are relative to, since koanf passes on only the bytes.
	// If it is empty, includes are relative to the working directory.
	Name string
}

// Parser returns a koanf parser for HOCON.
func Parser() *KoanfParser { return &KoanfParser{} }

// Unmarshal parses and resolves one document.
func (p *KoanfParser) Unmarshal(text []byte) (map[string]any, error) {
	root, err := Load(Text(p.Name, text))
	fields, _ := root.Any().(map[string]any)
	return fields, err
}

// Marshal writes indented JSON, which is valid HOCON.
func (p *KoanfParser) Marshal(fields map[string]any) ([]byte, error) {
	if fields == nil {
		fields = map[string]any{}
	}
	return json.MarshalIndent(fields, "", "  ")
}
