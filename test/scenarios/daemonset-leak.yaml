description: A DaemonSet pod goes when it is the cause.
config: {evictionHard: {memory.available: 1Gi}}
duration: 2m
node:
  memory: {capacity: 16Gi, used: 8Gi}
pods:
  - {name: web, count: 3, memory: {used: 500Mi}}
  - {name: logs, owner: DaemonSet, qos: Burstable, memory: {request: 200Mi, used: 200Mi, growth: 100Mi}}
expect: [logs]
