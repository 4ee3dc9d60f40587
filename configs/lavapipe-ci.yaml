# yaml-language-server: $schema=../docs/job.schema.json
# The example engine on lavapipe, for a machine with neither a GPU nor SwiftShader:
#   testrack run configs/lavapipe-ci.yaml --virtual lavapipe=2
name: lavapipe-ci
source: ../examples/vulkan-engine
include: [shared/engine.yaml, shared/logits.yaml]

suites:
  engine:
    devices: {driver: lavapipe}
  logits:
    devices: {driver: lavapipe}
  classification:
    devices: {driver: lavapipe}
