package lab

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/evictd/evictd/test/internal/guestdisk"
	"github.com/evictd/evictd/test/internal/process"
	"github.com/evictd/evictd/test/internal/tools"
)

const rootDevice = "/dev/nvme0n1"

func (l *Lab) startVM(t T, disks guestdisk.Disks) *process.Process {
	t.Helper()
	qemu, err := tools.Find(t.Context(), tools.QEMU)
	must(t, err)
	addrs, err := process.FreeAddrs(3)
	must(t, err)
	l.sshAddr, l.sshKey = addrs[0], disks.SSHKey
	monitor, debugger := addrs[1], addrs[2]

	// Translated code is cached by address, so without norandmaps every exec has its libraries translated anew.
	// With init_on_alloc, a huge page would be cleared twice.
	kernelArgs := "root=" + rootDevice + " rootfstype=ext4 rootwait rw console=ttyS0 quiet oops=panic panic=-1 " +
		"norandmaps init_on_alloc=0 mitigations=off audit=0 apparmor=0 no_timer_check tsc=reliable cryptomgr.notests" + clockArgs()
	switch l.Options.Cgroup {
	case CgroupV2:
	case CgroupV1:
		kernelArgs += " systemd.unified_cgroup_hierarchy=0"
	default:
		t.Fatalf("lab: unknown cgroup layout %q", l.Options.Cgroup)
	}
	args := []string{
		"-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-monitor", fmt.Sprintf("tcp:%s,server=on,wait=off,nodelay=on", monitor), "-gdb", "tcp:" + debugger.String(),
		// Five-level paging makes each emulated TLB miss dearer, and ERMS makes the kernel copy byte by byte.
		// QEMU 7.2 can fill the flags register with garbage at CMPXCHG16B, which the kernel's allocator uses if it has CX16.
		"-accel", "tcg,thread=multi", "-cpu", "max,la57=off,erms=off,smap=off,pku=off,cx16=off", "-smp", "2",
		"-m", fmt.Sprint(int64(cmp.Or(l.Options.Memory, 2*GiB) / MiB)),
		"-kernel", disks.Kernel, "-append", kernelArgs,
		"-netdev", fmt.Sprintf("user,id=net,ipv6=off,hostfwd=tcp:%s-:22", l.sshAddr),
		"-device", "virtio-net-pci,netdev=net,romfile=",
		// The kernel has NVMe built in, and so needs no initramfs.
		"-drive", drive("root", l.rootImage(t, disks)), "-device", "nvme,serial=lab", "-device", "nvme-ns,drive=root,nsid=1",
	}
	if l.Options.ImageFS {
		// Not NVMe too: Linux 6.12 names such disks in whatever order they answer, and could take this one for the root.
		args = append(args, "-drive", drive("imagefs", disks.ImageFS), "-device", "virtio-blk-pci,drive=imagefs")
	}
	vm, err := process.Start(l.consolePath(), qemu, args...)
	must(t, err)
	t.Cleanup(vm.Kill)
	go l.unstick(vm, monitor, debugger)
	return vm
}

// rootImage returns the guest's root disk, or a longer copy of it.
func (l *Lab) rootImage(t T, disks guestdisk.Disks) string {
	t.Helper()
	if l.Options.Disk == 0 {
		return disks.Root
	}
	image := filepath.Join(l.dir, "root.img")
	must(t, exec.CommandContext(t.Context(), "cp", "--reflink=auto", "--sparse=always", disks.Root, image).Run())
	must(t, os.Truncate(image, int64(l.Options.Disk)))
	return image
}

// drive describes a disk image. Writes go to a temporary file that ends with the VM.
func drive(id, image string) string {
	return fmt.Sprintf("id=%s,file=%s,format=raw,if=none,snapshot=on,cache=unsafe", id, image)
}

func (l *Lab) consolePath() string { return filepath.Join(l.dir, "console.log") }
