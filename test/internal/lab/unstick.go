package lab

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"github.com/evictd/evictd/test/internal/process"
)

// Linux patches its own code by way of a breakpoint instruction. If the other CPU translates that code meanwhile,
// QEMU 7.2 can keep the translation with the breakpoint. The kernel finds none in memory and tries the instruction
// again, for ever. Writing the instruction over itself makes QEMU drop the translation, and the guest goes on.

const (
	sampleInterval = 200 * time.Millisecond
	// stuckSamples is how often in a row a CPU must be at one instruction to count as stuck.
	stuckSamples = 4
)

var (
	cpuState = regexp.MustCompile(`(?s)CPU#(\d+).*?RIP=(\w+) [^\n]* CPL=(\d) [^\n]* HLT=(\d)`)
	// patchable matches a dump of the first byte of a no-op, a jump or a call.
	patchable = regexp.MustCompile(`: 0x(66|0f|eb|e9|e8)\b`)
)

// unstick frees CPUs that are stuck in that way, until the emulator ends. It stops the guest only for that.
func (l *Lab) unstick(vm *process.Process, monitorAddr, debuggerAddr netip.AddrPort) {
	type streak struct {
		address string
		samples int
	}
	cpus := map[string]streak{}
	for ; vm.Exited() == nil; time.Sleep(sampleInterval) {
		// An error means that the emulator has yet to listen, or has ended.
		registers, _ := askMonitor(monitorAddr, "info registers -a")
		for _, match := range cpuState.FindAllStringSubmatch(registers, -1) {
			cpu, address, ring, halted := match[1], match[2], match[3], match[4]
			s := cpus[cpu]
			if s.address != address || ring != "0" || halted != "0" {
				s = streak{address: address}
			}
			if s.samples++; s.samples == stuckSamples {
				s.samples = 0
				if dump, _ := askMonitor(monitorAddr, "x/1xb 0x"+address); patchable.MatchString(dump) {
					l.progress("freeing a CPU that the emulator holds at " + address)
					if err := rewrite(debuggerAddr, address); err != nil {
						l.progress("that failed: " + err.Error())
					}
				}
			}
			cpus[cpu] = s
		}
	}
}

func dialEmulator(addr netip.AddrPort) (net.Conn, error) {
	conn, err := net.Dial("tcp", addr.String())
	if err == nil {
		_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
	}
	return conn, err
}

// askMonitor returns all that QEMU's monitor prints, up to the prompt that follows the command.
func askMonitor(addr netip.AddrPort, command string) (string, error) {
	conn, err := dialEmulator(addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_, err = fmt.Fprintln(conn, command)
	answer := ""
	for in := bufio.NewReader(conn); err == nil && strings.Count(answer, "(qemu)") < 2; {
		var part string
		part, err = in.ReadString(')')
		answer += part
	}
	return answer, err
}

// rewrite writes a byte of the guest's memory over itself, through GDB's protocol. The guest stands still meanwhile.
func rewrite(addr netip.AddrPort, address string) error {
	conn, err := dialEmulator(addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	in := bufio.NewReader(conn)
	ask := func(packet string) (string, error) {
		var sum byte
		for _, b := range []byte(packet) {
			sum += b
		}
		if _, err := fmt.Fprintf(conn, "$%s#%02x", packet, sum); err != nil {
			return "", err
		}
		// The reply follows the acknowledgement. Before that may come a notice that the guest has stopped.
		if _, err := in.ReadString('+'); err != nil {
			return "", err
		}
		reply, err := in.ReadString('#')
		return strings.Trim(reply, "$#"), err
	}
	value, err := ask("m" + address + ",1")
	if err == nil && len(value) == 2 {
		_, err = ask("M" + address + ",1:" + value)
	}
	_, detachErr := ask("D")
	return errors.Join(err, detachErr)
}
