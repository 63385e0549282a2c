package spring

import (
	"bytes"
	"errors"
	"regexp"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

var documentSeparator = regexp.MustCompile(`(?m)^[#!]---[ \t]*\r?$`)

func readProperties(file string, text []byte) ([][]Property, error) {
	var documents [][]Property
	linesBefore := 0
	for _, part := range documentSeparator.Split(string(text), -1) {
		place := func(at hocon.Origin) hocon.Origin { return hocon.Origin{File: file, Line: linesBefore + at.Line} }
		object, err := hocon.Load(hocon.Text(".properties", []byte(part)))
		if fault, ok := errors.AsType[*hocon.Error](err); ok {
			return nil, &hocon.Error{Origin: place(fault.Origin), Err: fault.Err}
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, flatten(nil, nil, object, place))
		linesBefore += bytes.Count([]byte(part), []byte("\n"))
	}
	return documents, nil
}

func flatten(all []Property, prefix []byte, object *hocon.Value, place func(hocon.Origin) hocon.Origin) []Property {
	for name, v := range object.Fields() {
		if key := append(prefix, name...); v.Kind() == hocon.Object { //nolint:gocritic // siblings reuse the room after prefix
			all = flatten(all, append(key, '.'), v, place)
		} else {
			all = append(all, Property{string(key), hocon.NewString(place(v.Origin()), v.Text())})
		}
	}
	return all
}
