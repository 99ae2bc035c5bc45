# Host paths for each value of `distribution`. Each entry is laid over `standard`.
standard:
  kubeletRoot: /var/lib/kubelet
  podLogs: /var/log/pods
  runtimeSocket: /run/containerd/containerd.sock
  runtimeRoot: /var/lib/containerd
k3s:
  runtimeSocket: /run/k3s/containerd/containerd.sock
  runtimeRoot: /var/lib/rancher/k3s/agent/containerd
rke2:
  runtimeSocket: /run/k3s/containerd/containerd.sock
  runtimeRoot: /var/lib/rancher/rke2/agent/containerd
microk8s:
  kubeletRoot: /var/snap/microk8s/common/var/lib/kubelet
  runtimeSocket: /var/snap/microk8s/common/run/containerd.sock
  runtimeRoot: /var/snap/microk8s/common/var/lib/containerd
