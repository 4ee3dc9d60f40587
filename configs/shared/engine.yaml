# yaml-language-server: $schema=../../docs/job.schema.json
# The example engine's build and suites, which the jobs in the folder above include.
builds:
  linux:
    platform: linux-x86_64
    cmake: {preset: linux-x86_64}
    outputs: [out/bin, out/shaders]

suites:
  engine:
    build: linux
    gtest: out/bin/vulkan_engine_test
    shaders: out/shaders
    needs_shaders:
      Int8Test.*: out/shaders/linear_int8.spv
      ImageArrayTest.*: out/shaders/texture_stack.spv
    require: VulkanComputeAPITest.texture_tensor_ubo_metadata_budget_test
    uses_gpu:  # The other tests check what the engine refuses, or only fill a buffer.
      - "*OperatorTest.*"
      - SoftmaxTest.*
      - NetworkTest.*
      - Int8Test.*
      - ImageArrayTest.*
      - VulkanComputeAPITest.dispatch_*
      - VulkanComputeAPITest.texture_*
    timeout: 60s

  passes:
    build: linux
    gtest: out/bin/vulkan_passes_test
    timeout: 60s

  classification:
    build: linux
    command: out/bin/run_classification
    files: [data/digits.bin, data/digits_test.bin]
    shaders: out/shaders
    uses_gpu: true
    output: {require: "Test_result: PASS"}
    metrics:
      latency_ms: 'latency_ms: ([0-9.]+)'
      accuracy: {pattern: 'accuracy: ([0-9.]+)', better: higher}
    timeout: 2m
