// SPDX-License-Identifier: MIT

package leaky

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"syscall"
)

var (
	validName   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,30}$`)
	errNotLeaky = errors.New("its node is not this bucket's device, and would limit nothing")
)

// Open opens a bucket that "leaky create" or leaky.conf has made. It must be a gate,
// which is a bucket with no handler.
func Open(name string) (Bucket, error) {
	b := &bucket{name: name, submitted: map[uint64]*turn{}}
	b.room.backlogs = map[string]*backlog{}
	if err := b.open(); err != nil {
		return nil, b.failure(err)
	}
	go b.watch()
	return b, nil
}

func (b *bucket) open() error {
	if !validName.MatchString(b.name) {
		return fmt.Errorf("%w: a name is 1 to 31 of A-Za-z0-9_.- and starts with a letter or a digit", ErrInvalid)
	}
	path := "/dev/leaky.d/" + b.name
	if b.name == "default" {
		path = "/dev/leaky"
	}
	err := checkNode(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; make the bucket with 'leaky create'", err)
	}
	if err != nil {
		return err
	}

	b.fd, err = syscall.Open(path, syscall.O_RDWR|syscall.O_NONBLOCK|syscall.O_CLOEXEC|syscall.O_NOCTTY, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	if err := b.checkBucket(); err != nil {
		syscall.Close(b.fd)
		return err
	}
	b.file = os.NewFile(uintptr(b.fd), path)
	return nil
}

// Merely opening some devices starts a watchdog or hangs up a modem, and a container's
// copy of a node can outlive its major. So sysfs is asked first, if it is there.
func checkNode(path string) error {
	stat, err := os.Stat(path)
	if err != nil {
		return err
	}
	if stat.Mode()&fs.ModeCharDevice == 0 {
		return errNotLeaky
	}
	if _, err := os.Lstat("/sys/dev/char/1:3"); err != nil {
		return nil
	}
	number := uint64(stat.Sys().(*syscall.Stat_t).Rdev)
	major, minor := number>>8&0xfff, number&0xff|number>>12&0xfff00
	target, err := os.Readlink(fmt.Sprintf("/sys/dev/char/%d:%d", major, minor))
	if err != nil {
		return ErrRemoved
	}
	if !strings.Contains(target, "/leaky/leaky") {
		return errNotLeaky
	}
	return nil
}

func (b *bucket) checkBucket() error {
	var info abiInfo
	switch err := iocInfo.call(b.fd, &info); {
	case err == syscall.ENODEV || err == syscall.ENOMEM:
		return err
	case err != nil || strings.TrimRight(string(info.name[:]), "\x00") != b.name:
		return errNotLeaky
	case info.extras.mask&extraFollow == 0:
		return errors.New("the loaded module is older than this package; run 'leaky reload'")
	case info.flags&infoGate == 0:
		return fmt.Errorf("%w: it has a handler, and only a gate gives leases", ErrInvalid)
	}
	b.keyBy = info.extras.keyBy
	return nil
}
