import pytest

from jobs.causes import diagnose, names_memory_kill
from jobs.outcomes import Cause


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
