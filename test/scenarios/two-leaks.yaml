description: Two pods leak, and evicting one would only postpone the other, so both go and no bystander does.
config: {evictionHard: {memory.available: 1Gi}}
duration: 2m
node:
  memory: {capacity: 16Gi, used: 6Gi}
pods:
  - {name: web, count: 5, memory: {used: 200Mi}}
  - {name: fast, qos: Burstable, memory: {request: 512Mi, used: 1Gi, growth: 80Mi}}
  - {name: slow, qos: Burstable, memory: {request: 1Gi, used: 1Gi, growth: 60Mi}}
expect: [fast, slow]
