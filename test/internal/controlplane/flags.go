package controlplane

import (
	"net/netip"
	"strconv"

	"github.com/evictd/evictd/test/internal/tools"
)

func (c *ControlPlane) flags(etcdClient, etcdPeer netip.AddrPort, options Options) map[tools.Program][]string {
	clientURL, peerURL := "http://"+etcdClient.String(), "http://"+etcdPeer.String()
	return map[tools.Program][]string{
		tools.Etcd: append([]string{
			"--data-dir=" + c.path("etcd"),
			"--listen-client-urls=" + clientURL,
			"--advertise-client-urls=" + clientURL,
			"--listen-peer-urls=" + peerURL,
			"--initial-advertise-peer-urls=" + peerURL,
			"--initial-cluster=default=" + peerURL,
			"--unsafe-no-fsync",
		}, options.EtcdFlags...),
		tools.APIServer: append([]string{
			"--etcd-servers=" + clientURL,
			"--bind-address=" + c.Addr.Addr().String(),
			"--advertise-address=" + c.Addr.Addr().String(),
			"--secure-port=" + strconv.Itoa(int(c.Addr.Port())),
			// Endpoints may not hold a loopback address.
			"--endpoint-reconciler-type=none",
			"--service-cluster-ip-range=" + ServiceIP + "/24",
			"--tls-cert-file=" + c.path(servingName+".crt"),
			"--tls-private-key-file=" + c.path(servingName+".key"),
			"--client-ca-file=" + c.path(caName+".crt"),
			"--kubelet-client-certificate=" + c.path(kubeletClientName+".crt"),
			"--kubelet-client-key=" + c.path(kubeletClientName+".key"),
			"--kubelet-preferred-address-types=InternalIP",
			"--service-account-issuer=https://kubernetes.default.svc",
			"--service-account-key-file=" + c.path(tokenName+".key"),
			"--service-account-signing-key-file=" + c.path(tokenName+".key"),
			"--authorization-mode=Node,RBAC",
			"--enable-admission-plugins=NodeRestriction",
			"--allow-privileged",
			"--audit-policy-file=" + c.path(auditPolicyFile),
			"--audit-log-path=" + c.path(auditLogFile),
			// Megabytes: large enough that the log never rotates.
			"--audit-log-maxsize=10000",
		}, options.APIServerFlags...),
		// Without leader election, both outlive an API server outage.
		tools.ControllerManager: append([]string{
			"--kubeconfig=" + c.path(controllersKubeconfig),
			"--secure-port=0",
			"--leader-elect=false",
			"--root-ca-file=" + c.path(caName+".crt"),
			"--service-account-private-key-file=" + c.path(tokenName+".key"),
			"--kube-api-qps=200",
			"--kube-api-burst=400",
		}, options.ControllerManagerFlags...),
		tools.Scheduler: append([]string{
			"--kubeconfig=" + c.path(controllersKubeconfig),
			"--secure-port=0",
			"--leader-elect=false",
		}, options.SchedulerFlags...),
	}
}
