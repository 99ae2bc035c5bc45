description: Inodes go by count, and a pod with under a tenth of the need is no candidate.
config: {evictionHard: {nodefs.inodesFree: 10%}}
duration: 2m
node:
  nodefsInodes: {capacity: 1000000, used: 300000}
pods:
  - {name: few, count: 20, priority: -10, nodefsInodes: {used: 2500}}
  - {name: many, qos: Burstable, nodefsInodes: {used: 580000}}
expect: [many]
