# yaml-language-server: $schema=../../docs/job.schema.json
# The example engine's Python tests. They run on the agent's host, so a farm's agent needs `allow_pytest`.
suites:
  logits:
    build: linux
    pytest: tests/on_device
    files: [data/digits.bin, data/digits_test.bin]
    uses_gpu: true
    timeout: 2m
