description: Of the nine pods needed, five go at once and then one every ten seconds.
config: {evictionHard: {memory.available: 2Gi}}
duration: 25s
node:
  memory: {capacity: 16Gi, used: 14100Mi}
pods:
  - {name: app, count: 10, memory: {used: 100Mi}}
expect: [app-0, app-1, app-2, app-3, app-4, app-5, app-6]
