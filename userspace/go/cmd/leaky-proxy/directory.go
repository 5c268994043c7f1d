// SPDX-License-Identifier: MIT

package main

import (
	"os"
	"path/filepath"
	"syscall"
)

// makeDirectory makes the place for the files that clients trust. A shell or a daemon may keep
// its name after the proxy has ended, so no other user must ever be able to take that name.
// Where others can write, remove therefore only empties it.
func makeDirectory(public bool) (directory string, remove func(), err error) {
	cache, _ := os.UserCacheDir()
	for _, parent := range []string{os.Getenv("XDG_RUNTIME_DIR"), cache} {
		if public || !onlyWeCanWrite(parent) {
			continue
		}
		if directory, err = makeDirectoryIn(parent); err == nil {
			return directory, func() { os.RemoveAll(directory) }, nil
		}
	}

	directory, err = makeDirectoryIn(os.TempDir())
	return directory, func() {
		files, _ := os.ReadDir(directory)
		for _, file := range files {
			os.Remove(filepath.Join(directory, file.Name()))
		}
	}, err
}

// After su or sudo, the variables may still name another user's directories.
func onlyWeCanWrite(directory string) bool {
	var status syscall.Stat_t
	return syscall.Stat(directory, &status) == nil && int(status.Uid) == os.Geteuid() && status.Mode&0o022 == 0
}

// The path is absolute, since the command may change its own directory.
func makeDirectoryIn(parent string) (string, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "leaky-proxy.")
}
