description: Memory is relieved first, and the disk counts on what its victim will free.
config: {evictionHard: {memory.available: 1Gi, nodefs.available: 10%}}
duration: 2m
node:
  memory: {capacity: 16Gi, used: 11Gi}
  nodefs: {capacity: 100Gi, used: 62Gi}
pods:
  - {name: writer, memory: {used: 100Mi}, nodefs: {used: 20Gi}}
  - {name: hog, memory: {used: 4Gi}, nodefs: {used: 10Gi}}
expect: [hog]
