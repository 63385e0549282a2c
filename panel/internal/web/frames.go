package web

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
)

// A frame of gRPC-Web or Connect begins with a byte of flags and four of length.
const (
	framePrefix = 5

	compressedFlag  = 0x01
	connectEndFlag  = 0x02
	webTrailersFlag = 0x80
)

// longestStatus bounds the memory for a last frame, compressed or not. A longer one is not read.
const longestStatus = 64 << 10

// Frames finds the status that gRPC-Web and Connect put in the last frame of a
// body. It counts its way past messages, and keeps no byte of them.
type Frames struct {
	lastFlag byte
	frame    []byte // the current one's prefix, and the rest too if it is the last
	left     int    // of its bytes after the prefix
	ended    bool
}

// FramesOf returns nil unless a reply with this header has its status in its body.
func FramesOf(header http.Header) *Frames {
	switch protocol, _, _ := strings.Cut(MediaType(header), "+"); protocol {
	case "application/grpc-web":
		return &Frames{lastFlag: webTrailersFlag}
	case "application/connect":
		return &Frames{lastFlag: connectEndFlag}
	}
	return nil
}

// Scan takes the next bytes of the body. If they complete a status that is not OK,
// it returns that. It does nothing on nil.
func (f *Frames) Scan(p []byte) *RPCError {
	for f != nil && !f.ended && len(p) > 0 {
		if missing := framePrefix - len(f.frame); missing > 0 {
			if len(p) < missing {
				f.frame = append(f.frame, p...)
				break
			}
			f.frame, p = append(f.frame, p[:missing]...), p[missing:]
			f.left = int(binary.BigEndian.Uint32(f.frame[1:]))
		}
		n, isLast := min(f.left, len(p)), f.frame[0]&f.lastFlag != 0
		switch {
		case isLast && f.left > longestStatus:
			f.ended = true
		case isLast:
			if f.frame, f.ended = append(f.frame, p[:n]...), n == f.left; f.ended {
				return f.status()
			}
		case n == f.left:
			f.frame = f.frame[:0]
		}
		f.left, p = f.left-n, p[n:]
	}
	return nil
}

func (f *Frames) status() *RPCError {
	content := f.frame[framePrefix:]
	if f.frame[0]&compressedFlag != 0 {
		content = gunzip(content)
	}
	if f.lastFlag == connectEndFlag {
		return connectError(content)
	}
	trailers := http.Header{}
	for line := range strings.Lines(string(content)) {
		name, value, _ := strings.Cut(line, ":")
		trailers.Add(name, strings.TrimSpace(value))
	}
	return RPCErrorIn(trailers)
}

func connectError(endOfStream []byte) *RPCError {
	var end struct {
		Error *struct{ Code, Message string }
	}
	if json.Unmarshal(endOfStream, &end) != nil || end.Error == nil {
		return nil
	}
	for code := 1; code < len(rpcCodes); code++ {
		if rpcCodes[code].name == end.Error.Code {
			return &RPCError{uint32(code), end.Error.Message}
		}
	}
	return &RPCError{unknownCode, end.Error.Message}
}

// gzipReaders saves some 40 KB a reply: connect-go compresses even the shortest last frame.
var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

// gunzip returns nil for any other compression.
func gunzip(compressed []byte) []byte {
	r := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(r)
	if r.Reset(bytes.NewReader(compressed)) != nil {
		return nil
	}
	content, _ := io.ReadAll(io.LimitReader(r, longestStatus)) // A part may still hold the status.
	return content
}
