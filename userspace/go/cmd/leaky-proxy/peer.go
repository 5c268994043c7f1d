// SPDX-License-Identifier: MIT

package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"syscall"
	"unsafe"
)

// TCP tells nothing of a peer. But if its socket is in this network namespace, the kernel
// can be asked who owns it: see sock_diag(7), whose structs these are.

const sockDiagByFamily = 20

type socketID struct {
	sourcePort, destinationPort [2]byte
	source, destination         [16]byte
	device                      uint32
	cookie                      [2]uint32
}

type diagRequest struct {
	header           syscall.NlMsghdr
	family, protocol uint8
	_                [2]byte
	states           uint32
	id               socketID
}

type diagReply struct {
	header syscall.NlMsghdr
	errno  int32 // This is in place of the family and the state if the type is NLMSG_ERROR.
	id     socketID
	_      [3]uint32
	uid    uint32
	inode  uint32
}

var errNoPeer = errors.New("no process in this host's network namespace has the other end of the connection")

// peerOwner returns the user who made the socket at the other end of conn.
func peerOwner(conn net.Conn) (uid int, err error) {
	peer, own := conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr)
	request := diagRequest{family: syscall.AF_INET6, protocol: syscall.IPPROTO_TCP, states: ^uint32(0)}
	request.header = syscall.NlMsghdr{Len: uint32(unsafe.Sizeof(request)), Type: sockDiagByFamily, Flags: syscall.NLM_F_REQUEST}
	request.id.cookie = [2]uint32{^uint32(0), ^uint32(0)}
	binary.BigEndian.PutUint16(request.id.sourcePort[:], uint16(peer.Port))
	binary.BigEndian.PutUint16(request.id.destinationPort[:], uint16(own.Port))
	source, destination := peer.IP, own.IP
	if source.To4() != nil {
		request.family, source, destination = syscall.AF_INET, source.To4(), destination.To4()
	}
	copy(request.id.source[:], source)
	copy(request.id.destination[:], destination)

	reply, err := askKernel(&request)
	if err != nil && err != syscall.ENOENT {
		return 0, fmt.Errorf("the kernel's tcp_diag did not say whose the connection is: %w", err)
	}
	// For want of a connection the kernel describes whatever listens at that port. And a
	// socket that has been closed has no inode, and seems to be root's.
	if err != nil || reply.id.destinationPort != request.id.destinationPort || reply.inode == 0 {
		return 0, errNoPeer
	}
	return int(reply.uid), nil
}

func askKernel(request *diagRequest) (reply diagReply, err error) {
	fd, err := syscall.Socket(syscall.AF_NETLINK, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, syscall.NETLINK_INET_DIAG)
	if err != nil {
		return reply, err
	}
	defer syscall.Close(fd)

	// The kernel has answered by the time that the write returns.
	if _, err := syscall.Write(fd, (*[unsafe.Sizeof(*request)]byte)(unsafe.Pointer(request))[:]); err != nil {
		return reply, err
	}
	if _, err := syscall.Read(fd, (*[unsafe.Sizeof(reply)]byte)(unsafe.Pointer(&reply))[:]); err != nil {
		return reply, err
	}
	if reply.header.Type != sockDiagByFamily {
		return reply, syscall.Errno(-reply.errno)
	}
	return reply, nil
}
