description: An eviction that never finishes is no longer counted on after its grace period, and the next pod goes.
config: {evictionSoft: {memory.available: 2Gi}, evictionSoftGracePeriod: {memory.available: 30s}}
duration: 2m
node:
  memory: {capacity: 16Gi, used: 9.5Gi}
pods:
  - {name: stuck, exitAfter: 1h, memory: {used: 3Gi}}
  - {name: other, memory: {used: 2Gi}}
expect: [stuck, other]
