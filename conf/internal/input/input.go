// Package input reads settings files from the disk or from an fs.FS.
package input

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// Read returns up to limit bytes of a regular file. A nil fsys means the disk. The error leaves out the file's name.
func Read(fsys fs.FS, name string, limit int) (data []byte, info fs.FileInfo, err error) {
	defer func() {
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathError.Err
		}
	}()
	if fsys == nil {
		fsys = disk{}
	} else if name = path.Clean(filepath.ToSlash(name)); !fs.ValidPath(name) {
		return nil, nil, fs.ErrNotExist
	}
	// Stat comes first because even opening a named pipe can block for ever.
	if info, err = fs.Stat(fsys, name); err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, nil, errors.New("not a regular file")
	}
	file, err := fsys.Open(name)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	data, err = io.ReadAll(io.LimitReader(file, int64(limit)))
	return data, info, err
}

// disk differs from os.DirFS in taking any path.
type disk struct{}

func (disk) Open(name string) (fs.File, error)     { return os.Open(name) }
func (disk) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }
