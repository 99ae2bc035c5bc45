package lab

import (
	"crypto/rand"
	"sync"
)

// HangMount mounts a filesystem that never answers on a directory of the node, as a dead NFS server would leave it.
// The returned function, or the end of t, fails the blocked calls and unmounts it.
func (l *Lab) HangMount(t T, dir string) (unhang func()) {
	t.Helper()
	marker := signalDir + "/" + rand.Text()
	server := l.Start(t, "hang-mount", "exec workload hang-mount -settled "+marker+" -dir "+Quote(dir))
	l.awaitFile(t, marker)
	unhang = sync.OnceFunc(func() {
		server.Kill(t)
		l.Run(t, "rm "+marker+" && umount --lazy --no-canonicalize "+Quote(dir))
	})
	t.Cleanup(unhang)
	return unhang
}
