package protect

import (
	"errors"
	"os"
	"strconv"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// hurryTime is how long one call of Hurry.Now lasts.
	hurryTime = 500 * time.Millisecond
	// At real-time priority the agent may use hurryBurst of CPU time, and earns one
	// second back in hurryRest. Beyond that, it could starve the node that it guards.
	hurryBurst = 2 * time.Second
	hurryRest  = 5
)

// Hurry gives the process the lowest real-time priority for the moments around an
// eviction. A pod's share of busy CPUs follows from its request, and the agent's is tiny.
// A nil Hurry does nothing.
type Hurry struct {
	// schedule and cpuTime are the system calls. Tests replace them.
	schedule func(realTime bool) error
	cpuTime  func() time.Duration

	mu sync.Mutex
	// raised is set while any thread may have real-time priority, which is due to end at until.
	raised bool
	until  time.Time
	// debt is the CPU time to be earned back, as of settledAt, when the process had used used.
	debt, used time.Duration
	settledAt  time.Time
}

// ProcessHurry returns the process's one Hurry, which outlasts an agent that starts over.
// It fails if the kernel or a sandbox forbids real-time priority.
var ProcessHurry = sync.OnceValues(newHurry)

func newHurry() (*Hurry, error) {
	if attr, err := unix.SchedGetAttr(0, 0); err == nil && attr.Policy != unix.SCHED_NORMAL {
		return nil, nil // whoever started the agent has chosen
	}
	// With this limit, which takes CAP_SYS_RESOURCE, the agent needs no CAP_SYS_NICE.
	_ = unix.Setrlimit(unix.RLIMIT_RTPRIO, &unix.Rlimit{Cur: 1, Max: 1})
	h := &Hurry{schedule: scheduleThreads, cpuTime: cpuTime}
	if err := h.schedule(true); err != nil {
		return nil, errors.Join(err, h.schedule(false))
	}
	h.relax()
	return h, nil
}

// Now raises the priority for a moment more, unless the allowance is spent.
func (h *Hurry) Now() {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.settle(); h.debt >= hurryBurst {
		return
	}
	if h.until = time.Now().Add(hurryTime); !h.raised {
		h.raised = true
		time.AfterFunc(hurryTime, h.relax)
		_ = h.schedule(true) // it worked in newHurry
	}
}

// relax calls itself again until the priority is ordinary.
func (h *Hurry) relax() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.settle()
	if left := time.Until(h.until); left > 0 {
		time.AfterFunc(left, h.relax)
		return
	}
	// Twice, since a thread that starts meanwhile has the priority of the one that started it.
	if h.raised = errors.Join(h.schedule(false), h.schedule(false)) != nil; h.raised {
		time.AfterFunc(hurryTime/5, h.relax) // a node that has run out can refuse to list the threads
	}
}

func (h *Hurry) settle() {
	used, now := h.cpuTime(), time.Now()
	if h.raised {
		h.debt += used - h.used
	}
	h.debt, h.used, h.settledAt = max(0, h.debt-now.Sub(h.settledAt)/hurryRest), used, now
}

func cpuTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used) // fails only for an unknown clock
	return time.Duration(used.Nano())
}

// scheduleThreads keeps each thread's nice value, which sched_setattr would not.
func scheduleThreads(realTime bool) error {
	policy, priority := unix.SCHED_NORMAL, int32(0)
	if realTime {
		policy, priority = unix.SCHED_RR, 1
	}
	threads, err := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		_, _, errno := unix.RawSyscall(unix.SYS_SCHED_SETSCHEDULER, uintptr(id), uintptr(policy), uintptr(unsafe.Pointer(&priority)))
		if errno != 0 && errno != unix.ESRCH {
			err = os.NewSyscallError("sched_setscheduler", errno)
		}
	}
	return err
}
