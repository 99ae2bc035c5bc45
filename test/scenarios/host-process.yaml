description: The pods cannot cover what a host process took, so only those that hold a tenth of the need go.
config: {evictionHard: {memory.available: 4Gi}}
duration: 2m
node:
  memory: {capacity: 16Gi, used: 4Gi, steps: [{at: 10s, used: 13Gi}]}
pods:
  - {name: tiny, count: 10, memory: {used: 20Mi}}
  - {name: medium, qos: Burstable, memory: {request: 400Mi, used: 500Mi}}
  - {name: large, priority: 1000, memory: {used: 800Mi}}
expect: [medium, large]
