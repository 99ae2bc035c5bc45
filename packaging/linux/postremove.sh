#!/bin/sh
# dpkg passes "purge" and rpm passes 0 when nothing is to be kept.
set -e

root=${DPKG_ROOT:-}

case "$1" in
purge | 0)
	rm -f "$root/etc/systemd/system/multi-user.target.wants/evictd.service"
	rm -rf "$root/var/lib/evictd"
	;;
esac

if [ -d "$root/run/systemd/system" ]; then
	systemctl daemon-reload || true
fi
