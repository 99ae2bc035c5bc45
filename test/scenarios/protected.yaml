description: Static, critical and annotated pods stay, even when a higher priority goes for them.
config: {evictionHard: {memory.available: 1Gi}}
duration: 2m
node:
  memory: {capacity: 16Gi, used: 8300Mi}
pods:
  - {name: etcd, static: true, memory: {used: 2Gi}}
  - {name: dns, priority: 2000000000, memory: {used: 2Gi}}
  - {name: vault, annotations: {evictd/protect: "true"}, memory: {used: 2Gi}}
  - {name: db, priority: 1000, qos: Guaranteed, memory: {request: 1Gi, limit: 1Gi, used: 1Gi}}
expect: [db]
