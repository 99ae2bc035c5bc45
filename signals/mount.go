package signals

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// mountID tells mounts apart, even two bind mounts of one filesystem.
type mountID uint64

// mountRecord is part of a line of /proc/<pid>/mountinfo.
type mountRecord struct {
	device Device
	fsType string
}

// deviceOfFD returns the filesystem that an open file is on. Each btrfs
// subvolume has a device number of its own though all share their free space,
// so there the number comes from the mount table.
func deviceOfFD(fd int) (Device, error) {
	var st unix.Statx_t
	if err := statFD(fd, &st); err != nil {
		return 0, err
	}
	if st.Dev_major != 0 {
		return inodeOf(&st).device, nil
	}
	var fsStat unix.Statfs_t
	if err := unix.Fstatfs(fd, &fsStat); err != nil {
		return 0, err
	}
	if uint32(fsStat.Type) != unix.BTRFS_SUPER_MAGIC {
		return inodeOf(&st).device, nil
	}
	id, err := mountIDOfFD(fd)
	if err != nil {
		return 0, err
	}
	record, err := lookUpMount("/proc/self/mountinfo", id)
	return record.device, err
}

func mountIDOfFD(fd int) (mountID, error) {
	return readMountID("/proc/self/fdinfo/" + strconv.Itoa(fd))
}

// readMountID reads an fdinfo file. Before Linux 5.8, statx has no mount ID.
func readMountID(fdinfo string) (mountID, error) {
	text, err := os.ReadFile(fdinfo)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(line, "mnt_id:"); ok {
			id, err := strconv.ParseUint(strings.TrimSpace(value), 10, 64)
			return mountID(id), err
		}
	}
	return 0, fmt.Errorf("%s has no mnt_id: %w", fdinfo, ErrUnsupported)
}

func lookUpMount(mountinfo string, id mountID) (mountRecord, error) {
	file, err := os.Open(mountinfo)
	if err != nil {
		return mountRecord{}, err
	}
	defer func() { _ = file.Close() }()
	return scanForMount(file, id)
}

// scanForMount gives fs.ErrNotExist for a mount that is not in the table.
func scanForMount(table io.Reader, id mountID) (mountRecord, error) {
	prefix := strconv.FormatUint(uint64(id), 10) + " "
	lines := bufio.NewScanner(table)
	lines.Buffer(nil, int(MiB)) // an overlay's line names all its layers
	for lines.Scan() {
		line, ok := strings.CutPrefix(lines.Text(), prefix)
		if !ok {
			continue
		}
		// Paths have their spaces escaped, so " - " is always the separator.
		mount, source, _ := strings.Cut(line, " - ")
		before, after := strings.Fields(mount), strings.Fields(source)
		if len(before) < 2 || len(after) == 0 {
			return mountRecord{}, fmt.Errorf("malformed mount %q", lines.Text())
		}
		record := mountRecord{fsType: after[0]}
		err := record.device.UnmarshalText([]byte(before[1]))
		return record, err
	}
	if err := lines.Err(); err != nil {
		return mountRecord{}, err
	}
	return mountRecord{}, fmt.Errorf("mount %d: %w", id, fs.ErrNotExist)
}
