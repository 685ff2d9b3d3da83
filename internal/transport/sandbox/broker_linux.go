package sandbox

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// maxConnecting bounds the threads that a server can have blocked in connect here.
	maxConnecting = 64
	// maxQueued bounds the calls that wait for one of those threads.
	maxQueued = 4096
)

// A broker answers the system calls that the filter hands to it. If it ends,
// the kernel fails them all.
type broker struct {
	confinement
	spec      Spec
	grants    *grants
	watcher   *watcher
	listener  int
	relay     *relay
	listeners *ownListeners

	queued, connecting chan struct{} // semaphores
	answering          sync.WaitGroup
}

// serve returns when the last process under the filter is gone.
func (b *broker) serve() {
	defer b.close()
	// Wake the other side on the same core, where the kernel can.
	_ = unix.IoctlSetInt(b.listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		ready := []unix.PollFd{{Fd: int32(b.listener), Events: unix.POLLIN}}
		_, err := unix.Poll(ready, -1)
		// POLLERR says that a signal came while the kernel waited for the filter's lock.
		if errors.Is(err, unix.EINTR) || ready[0].Revents == unix.POLLERR {
			continue
		}
		if err != nil || ready[0].Revents&unix.POLLIN == 0 {
			return
		}
		c := &call{listener: b.listener}
		switch err := ioctl(b.listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &c.notification); {
		case err == nil:
			b.dispatch(c)
		case !errors.Is(err, unix.ENOENT): // which means that the call was interrupted
			return
		}
	}
}

func (b *broker) close() {
	if b.relay != nil {
		b.relay.close()
	}
	b.answering.Wait() // or they would answer on a descriptor that has been reused
	b.listeners.close()
	unix.Close(b.listener)
}

func (b *broker) dispatch(c *call) {
	switch c.number {
	case unix.SYS_CONNECT:
		b.queueConnect(c)
	case unix.SYS_SOCKET:
		supplySocket(c)
	case unix.SYS_LISTEN:
		b.listen(c)
	case unix.SYS_KILL:
		b.checkTarget(c, c.intArg(0))
	case unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO, unix.SYS_PRLIMIT64:
		b.checkProcess(c, c.intArg(0))
	case unix.SYS_FCNTL:
		b.checkTarget(c, c.intArg(2))
	default:
		operands, ok := fileCalls()[c.number]
		if !ok {
			c.finish(unix.ENOSYS)
			return
		}
		if isAnswered := b.moveBetweenGrants(c, operands); !isAnswered {
			b.watcher.watch(c, operands)
		}
	}
}

// queueConnect keeps the broker free while a policy runs or a connection blocks.
func (b *broker) queueConnect(c *call) {
	select {
	case b.queued <- struct{}{}:
	default:
		c.finish(unix.EAGAIN)
		return
	}
	b.answering.Go(func() {
		b.connecting <- struct{}{}
		defer func() { <-b.connecting; <-b.queued }()
		if err := b.connect(c); b.learn && errors.Is(err, errNotBrokered) {
			c.proceed()
		} else {
			c.finish(err)
		}
	})
}
