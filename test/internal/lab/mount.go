package lab

import "crypto/rand"

// HangMount mounts a filesystem that never answers on a directory of the node, as a dead NFS server would leave it.
// The end of t fails the blocked calls and unmounts it.
func (l *Lab) HangMount(t T, dir string) {
	t.Helper()
	marker := signalDir + "/" + rand.Text()
	server := l.Start(t, "hang-mount", "exec workload hang-mount -settled "+marker+" -dir "+Quote(dir))
	l.awaitFile(t, marker)
	t.Cleanup(func() {
		server.Kill(t)
		l.Run(t, "rm "+marker+" && umount --lazy --no-canonicalize "+Quote(dir))
	})
}
