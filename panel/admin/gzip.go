package admin

import (
	"bytes"
	"compress/gzip"
	"sync"
)

// gzipLevel is the quickest at which 2,000 breakers take well under 80 kB.
const gzipLevel = 4

// compressors are kept, since each takes most of a megabyte.
var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzipLevel)
	return w
}}

func compressIf(gzips bool, body []byte) []byte {
	if !gzips {
		return body
	}
	var packed bytes.Buffer
	w := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	w.Reset(&packed)
	_, _ = w.Write(body) // Writing to memory cannot fail.
	_ = w.Close()
	return packed.Bytes()
}

// labelGzip is for a body that was passed through compressIf.
func (x exchange) labelGzip(gzips bool) {
	if gzips {
		x.w.Header().Set("Content-Encoding", "gzip")
	}
}
