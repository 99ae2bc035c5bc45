description: The kubelet's order takes the larger excess first, whatever the QoS class.
config: {evictionHard: {memory.available: 1Gi}, ranking: kubelet}
duration: 2m
node:
  memory: {capacity: 16Gi, used: 11840Mi}
pods:
  - {name: besteffort, memory: {used: 512Mi}}
  - {name: burstable, qos: Burstable, memory: {request: 2Gi, used: 3Gi}}
expect: [burstable]
