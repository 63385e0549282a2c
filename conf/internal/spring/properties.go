package spring

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
	"github.com/breakerpanel/breakerpanel/conf/internal/properties"
)

func readProperties(file string, raw []byte) ([][]Property, error) {
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(raw))
	if err != nil {
		return nil, &hocon.Error{Origin: hocon.Origin{File: file}, Err: err}
	}
	if properties.Count(text) > maxParts {
		return nil, tooMany(hocon.Origin{File: file}, maxParts, "keys")
	}
	var documents [][]Property
	var document []Property
	position := map[string]int{}
	for e, err := range properties.Read(text) {
		at := hocon.Origin{File: file, Line: e.Line}
		key := strings.TrimSpace(e.Key) // a no-break space, pasted from a web page
		switch {
		case err != nil:
			return nil, &hocon.Error{Origin: at, Err: err}
		case len(documents) == maxDocuments:
			return nil, tooMany(at, maxDocuments, "documents")
		case e.Comment && strings.TrimRight(e.Text[1:], " \t") == "---":
			documents, document, position = append(documents, document), nil, map[string]int{}
		case key != "":
			// A key that is written again replaces the first, as it does in Java.
			if _, again := position[key]; !again {
				position[key], document = len(document), append(document, Property{})
			}
			document[position[key]] = Property{key, hocon.NewString(at, e.Value)}
		}
	}
	return append(documents, document), nil
}
