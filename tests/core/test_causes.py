import pytest

from testrack.core.causes import diagnose, names_memory_kill
from testrack.core.outcomes import Cause


@pytest.mark.parametrize(
    ("status", "output", "cause", "words"),
    [
        (134, b"vkQueueSubmit: VK_ERROR_DEVICE_LOST\n", Cause.DEVICE_LOST, "lost"),
        (None, b"vk::Queue::submit: ErrorDeviceLost\n", Cause.DEVICE_LOST, "lost"),
        (137, b"out of memory, says the test\n", Cause.KILLED, "killed"),
        (139, b"", None, "SIGSEGV"),
        (
            1,
            b'CANNOT LINK EXECUTABLE "./t": library "libc++_shared.so" not found',
            Cause.MISSING_LIBRARY,
            "libc++_shared.so",
        ),
        (
            134,
            b'CANNOT LINK EXECUTABLE "./t": cannot locate symbol "vkTrimCommandPool" referenced by "/t"...',
            Cause.MISSING_LIBRARY,
            "has the symbol vkTrimCommandPool: build for",
        ),
        (
            127,
            b"./t: symbol lookup error: ./t: undefined symbol: run, version V2",
            Cause.MISSING_LIBRARY,
            "run:",
        ),
        (
            1,
            b"./t: /lib/libc.so.6: version `GLIBC_9' not found (required by ./t)",
            Cause.MISSING_LIBRARY,
            "C_9",
        ),
        (135, b"", None, "SIGBUS"),
        (159, b"", None, "SIGSYS"),
        (1, b"sh: ./t: not executable: 64-bit ELF file\n", Cause.WRONG_ARCHITECTURE, "architecture"),
        (66, b"WARNING: ThreadSanitizer: data race (pid=7)\n", Cause.SANITIZER, "data race."),
        (0, b"==7==ERROR: LeakSanitizer: detected memory leaks\r\n", Cause.SANITIZER, "memory leaks."),
    ],
)
def test_a_cause_is_named(status, output, cause, words):
    diagnosis = diagnose(status, output)
    assert diagnosis.cause is cause
    assert words in diagnosis.sentence


@pytest.mark.parametrize("status", [None, 0, 1, 255])
def test_ordinary_talk_of_errors_is_no_cause(status):
    output = b'max error: 0.1\nERROR: runtime error: none\ndlopen failed: library "libOpenCL.so" not found\n'
    assert diagnose(status, output) is None


def test_a_test_that_prints_an_errno_and_goes_on_is_not_for_another_architecture():
    assert diagnose(1, b"open: Exec format error [8]\n1 test failed\n") is None


def test_a_symbol_that_a_program_only_probes_for_is_no_cause():
    assert diagnose(1, b'dlopen failed: cannot locate symbol "f" referenced by "libopt.so"...\n') is None


@pytest.mark.parametrize(
    "output",
    [
        b"Exception raised from submit: vkQueueSubmit(queue(), 1u, &info, fence) returned -4\n",
        b"vkQueueSubmit failed -4\r\n",
        b"\x1b[31mvkWaitForFences failed with error code: -4.\x1b[0m",
        b"vkDeviceWaitIdle: 0xFFFFFFFC",
        b"[vulkan] Error: VkResult = -4",
        b'Fatal: VkResult is "ERROR_DEVICE_LOST"',
        b"Expected equality of these values:\n  vkQueueWaitIdle(queue)\n    Which is: -4\n  VK_SUCCESS\n",
        b"  REQUIRE( vkQueueWaitIdle(queue) == VK_SUCCESS )\nwith expansion:\n  -4 == 0\n",
        b"CHECK( vkQueueWaitIdle(queue) == VK_SUCCESS ) is NOT correct!\n  values: CHECK( -4 == 0 )\n",
    ],
)
def test_a_lost_device_is_known_however_an_engine_spells_it(output):
    assert diagnose(1, output).cause is Cause.DEVICE_LOST
    assert diagnose(0, output) is None


@pytest.mark.parametrize(
    "output",
    [
        b"convolve() returned -4",
        b"  offset\n    Which is: -4\n",
        b"vkQueueSubmit failed -40",
        b"vkQueueSubmit failed -2\nerror -4",
        b"vkQueueSubmit: -4.5 ms against the base",
        b"vkQueueSubmit(queue) took 1e-4 s, and the bias is -4",
        b"vkOutput = -4",
        b"ZE_RESULT_ERROR_DEVICE_LOST",
    ],
)
def test_minus_four_alone_is_no_lost_device(output):
    assert diagnose(1, output) is None


def test_a_pass_may_mention_device_loss():
    assert diagnose(0, b"handles VK_ERROR_DEVICE_LOST\n") is None


@pytest.mark.parametrize(
    "line",
    [
        "[12.5] Out of memory: Killed process 412 (run_classificat) total-vm:9000kB",
        "Memory cgroup out of memory: Killed process 412 (run_classificat) total-vm:9000kB",
        "I lowmemorykiller: Kill './bin/run_classification' (412), uid 2000, oom_score_adj 0",
    ],
)
def test_a_memory_kill_counts_only_if_it_names_our_process(line):
    assert names_memory_kill(line, 412, "bin/run_classification")
    assert not names_memory_kill(line, 41, "bin/run_classification")
    assert not names_memory_kill(line, 412, "bin/other")
