# Format version 1, with every key. Do not edit: later releases must still read it.
version: 1
evictionHard: {memory.available: 400Mi, nodefs.available: 12%}
evictionSoft: {memory.available: 1Gi}
evictionSoftGracePeriod: {memory.available: 90s}
evictionMinimumReclaim: {nodefs.available: 2Gi}
evictionMaxPodGracePeriod: 20
evictionPressureTransitionPeriod: 2m
ranking: kubelet
victimSelection: strict
memoryAccounting: kubelet
hardKill: false
lastResort: false
taintEffect: NoSchedule
protectNamespaces: [kube-system, ops]
imageReclaim: false
enforceStorageLimits: true
rateLimit: {burst: 3, interval: 30s}
heartbeat: {late: 30s, lost: 1m, expired: 10m}
fleetBrake: {enabled: true, rate: 0.5}
incidents: {keep: 5}
