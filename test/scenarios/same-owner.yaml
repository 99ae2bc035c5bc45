description: Two pods of one owner are needed, and the second waits out the back-off with nobody in its place.
config: {evictionHard: {memory.available: 2Gi}}
duration: 9s
node:
  memory: {capacity: 16Gi, used: 12.5Gi}
pods:
  - {name: web, count: 2, ownerName: web, memory: {used: 1Gi}}
  - {name: db, qos: Burstable, memory: {request: 1Gi, used: 1Gi}}
expect: [web-0]
