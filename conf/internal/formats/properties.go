package formats

import (
	"strings"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
	"github.com/breakerpanel/breakerpanel/conf/internal/properties"
)

func (f *Files) readProperties(file string, text []byte) ([][]Property, error) {
	var documents [][]Property
	var document []Property
	position := map[string]int{}
	// As in Spring, #--- begins a document only if the lines beside it are no comments.
	var comment, separator properties.Entry
	for e, err := range properties.Read(string(text)) {
		besideComment := e.Comment && comment.Comment && comment.Line == e.Line-1
		if separator.Comment && !besideComment {
			f.admitDocument(hocon.Origin{File: file, Line: separator.Line})
			documents, document, position = append(documents, document), nil, map[string]int{}
		}
		separator, comment = properties.Entry{}, e
		at := hocon.Origin{File: file, Line: e.Line}
		key := strings.TrimSpace(e.Key) // a no-break space, pasted from a web page
		switch {
		case err != nil:
			return nil, &hocon.Error{Origin: at, Err: err}
		case f.err != nil:
			return nil, f.err
		case e.Comment && !besideComment && strings.TrimRight(e.Text[1:], " \t") == "---":
			separator = e
		case !e.Comment && f.spend(at, valueCost+2*len(key)) && key != "":
			// A key that is written again replaces the first, as it does in Java.
			if _, again := position[key]; !again {
				position[key], document = len(document), append(document, Property{})
			}
			document[position[key]] = Property{key, hocon.NewString(at, e.Value)}
		}
	}
	return append(documents, document), nil
}
