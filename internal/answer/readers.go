package answer

import (
	"reflect"
	"sync"
)

// A reader judges the errors of one type, without looking at what they wrap.
type reader func(error) Kind

// A family finds the readers for the errors of some clients. It keeps the one for
// each type that it has seen, since looking for methods and fields by name is slow.
type family struct {
	finders []func(error) reader // each returns nil for a type that it does not know
	readers sync.Map             // reflect.Type to reader
}

var (
	allClients = family{finders: []func(error) reader{sqlReader, redisReader, grpcReader, httpReader}}
	sqlDrivers = family{finders: []func(error) reader{sqlReader}}
)

func (f *family) read(err error) Kind {
	t := reflect.TypeOf(err)
	known, ok := f.readers.Load(t)
	if !ok {
		known = f.find(err)
		f.readers.Store(t, known)
	}
	return known.(reader)(err)
}

func (f *family) find(err error) reader {
	for _, find := range f.finders {
		if read := find(err); read != nil {
			return read
		}
	}
	return func(error) Kind { return Unknown }
}

// fieldOf returns a function that reads the named field from errors of err's type,
// or nil if they have no such field of that kind.
func fieldOf(err error, name string, kind reflect.Kind) func(error) reflect.Value {
	t := typeBehind(err)
	if t.Kind() != reflect.Struct {
		return nil
	}
	f, ok := t.FieldByName(name)
	if !ok || f.Type.Kind() != kind {
		return nil
	}
	return func(err error) reflect.Value { return reflect.Indirect(reflect.ValueOf(err)).FieldByIndex(f.Index) }
}

// typeBehind is err's type, or the one that it points to.
func typeBehind(err error) reflect.Type {
	t := reflect.TypeOf(err)
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
