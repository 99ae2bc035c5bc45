package main

import (
	"flag"
	"os/signal"
	"runtime"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func forkBomb(flags *flag.FlagSet) work {
	interval := flags.Duration("interval", 250*time.Millisecond, "each process forks once in this time")
	lifetime := flags.Duration("for", 30*time.Second, "every forked process exits after this time")
	return func(settled func()) error {
		var now unix.Timespec
		if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &now); err != nil {
			return err
		}
		pause := unix.NsecToTimespec(interval.Nanoseconds())
		settled()

		// With SIGCHLD ignored, the kernel reaps the children, and their PIDs come back.
		signal.Ignore(syscall.SIGCHLD)
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		// The children inherit the mask, and so never enter a Go signal handler.
		var all, saved unix.Sigset_t
		for i := range all.Val {
			all.Val[i] = ^all.Val[i]
		}
		if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &saved); err != nil {
			return err
		}
		if errno := detonate(&pause, &now, now.Nano()+lifetime.Nanoseconds()); errno != 0 {
			return errno
		}
		return unix.PthreadSigmask(unix.SIG_SETMASK, &saved, nil)
	}
}

// detonate forks the first child, and returns only in the parent. A forked child has no working Go runtime, so it
// makes raw system calls only, and never checks or grows its stack.
//
//go:nosplit
//go:norace
func detonate(pause, now *unix.Timespec, deadline int64) syscall.Errno {
	if pid, _, errno := syscall.RawSyscall(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0); pid != 0 || errno != 0 {
		return errno
	}
	for {
		_, _, _ = syscall.RawSyscall(unix.SYS_CLOCK_GETTIME, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(now)), 0)
		if now.Sec*1e9+now.Nsec >= deadline {
			_, _, _ = syscall.RawSyscall(unix.SYS_EXIT_GROUP, 0, 0, 0)
		}
		_, _, _ = syscall.RawSyscall(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0)
		_, _, _ = syscall.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(pause)), 0, 0)
	}
}
