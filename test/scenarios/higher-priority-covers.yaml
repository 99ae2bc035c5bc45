description: The lowest priority cannot cover the need, and the pod that can makes its eviction unnecessary.
config: {evictionHard: {memory.available: 2Gi}}
duration: 2m
node:
  memory: {capacity: 16Gi, used: 9Gi}
pods:
  - {name: low, priority: -10, memory: {used: 100Mi}}
  - {name: middle, memory: {used: 2Gi}}
  - {name: high, priority: 1000, memory: {used: 4Gi}}
expect: [middle]
