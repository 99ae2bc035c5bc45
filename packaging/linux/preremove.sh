#!/bin/sh
# dpkg passes "remove" and rpm passes 0 on removal. Anything else is an upgrade,
# which must keep a taint that is still true.
case "$1" in
remove | 0) ;;
*) exit 0 ;;
esac

root=${DPKG_ROOT:-}

# cleanup runs `evictd cleanup` against the cluster and node that the service used.
cleanup() (
	export KUBECONFIG=/etc/evictd/kubeconfig
	if [ -r "$root/etc/default/evictd" ]; then
		set -a
		. "$root/etc/default/evictd"
	fi

	set -f --
	flag=
	for word in ${EVICTD_FLAGS:-}; do
		word=$flag$word
		flag=
		case "$word" in
		--node-name | --namespace | --kubeconfig) flag=$word= ;;
		--kubeconfig=*) KUBECONFIG=${word#*=} ;;
		--node-name=* | --namespace=*) set -- "$@" "$word" ;;
		esac
	done

	# With no credentials, the agent has put nothing on a cluster.
	[ -e "$root$KUBECONFIG" ] || exit 0
	set -- env "KUBECONFIG=$KUBECONFIG" timeout --kill-after=5 30 "$root/usr/bin/evictd" cleanup "$@"
	# It runs as a unit, as the agent did: from version 4.20, rpm may give this script no network.
	if [ -d "$root/run/systemd/system" ]; then
		set -- systemd-run --quiet --collect --unit=evictd-cleanup --service-type=oneshot --property=EnvironmentFile=-/etc/default/evictd "$@"
	fi
	"$@"
)

# stop fails if the host's policy-rc.d forbids it, which it says with 101.
stop() {
	[ -d "$root/run/systemd/system" ] || return 0
	policy=$root/usr/sbin/policy-rc.d
	[ ! -x "$policy" ] || "$policy" evictd.service stop || [ $? != 101 ] || return 1
	systemctl stop evictd.service || true
}

# Stop first, or the agent would write its conditions and taints back.
stop && cleanup || echo "evictd's conditions, taints and Lease may remain. Once it has stopped, remove them from another machine: evictd cleanup --node-name NODE" >&2
exit 0
