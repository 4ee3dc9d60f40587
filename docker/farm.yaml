# The settings of the farm in compose.yaml. docs/reference/farm.md has every key.
url: http://server:8750

server:
  listen: 0.0.0.0:8750   # inside its container; compose.yaml publishes it on the host's loopback only

builder:
  name: builder

agent:
  name: agent
  connect: [swiftshader-1:15555, swiftshader-2:15555]
