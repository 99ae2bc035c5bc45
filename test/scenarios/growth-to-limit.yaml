description: Growth is projected no further than the limit, so a bystander is enough.
config: {evictionHard: {memory.available: 1Gi}}
duration: 2m
node:
  memory: {capacity: 16Gi, used: 10440Mi}
pods:
  - {name: batch, memory: {used: 1Gi}}
  - {name: cache, qos: Burstable, memory: {request: 1Gi, limit: 4Gi, used: 2Gi, growth: 100Mi}}
expect: [batch]
