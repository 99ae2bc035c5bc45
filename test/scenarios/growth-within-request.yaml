description: A pod that grows within its request is not a leak, so the order decides.
config: {evictionHard: {memory.available: 1Gi}}
duration: 2m
node:
  memory: {capacity: 16Gi, used: 10440Mi}
pods:
  - {name: batch, memory: {used: 1Gi}}
  - {name: db, qos: Burstable, memory: {request: 6Gi, used: 2Gi, growth: 100Mi, until: 4Gi}}
expect: [batch]
