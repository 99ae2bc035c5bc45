description: A pod that finished growing a while ago is not blamed for a step outside pods.
config: {evictionHard: {memory.available: 1Gi}}
duration: 2m
node:
  memory: {capacity: 16Gi, used: 6Gi, steps: [{at: 40s, used: 10440Mi}]}
pods:
  - {name: batch, memory: {used: 1Gi}}
  - {name: db, qos: Burstable, memory: {request: 1Gi, used: 2Gi, growth: 100Mi, until: 4Gi}}
expect: [batch]
