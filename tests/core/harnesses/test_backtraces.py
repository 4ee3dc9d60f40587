import pytest

from testrack.core.harnesses.backtraces import Frame, crash_entry, frames

BUFFER = """\
F libc    : Fatal signal 6 (SIGABRT), code -1 in tid 70 (old), pid 70 (old)
F DEBUG   : *** *** *** *** *** *** *** ***
F DEBUG   : pid: 70, tid: 70, name: old  >>> ./old <<<
F DEBUG   : *** *** *** *** *** *** *** ***
F DEBUG   : pid: 70, tid: 71, name: worker  >>> ./new <<<
F DEBUG   :       #00 pc 000000000000b884  /data/local/tmp/my test (run(int)+24) (BuildId: ab)
F libc    : Fatal signal 11 (SIGSEGV), code 1 in tid 700 (other), pid 700 (other)
F DEBUG   : *** *** *** *** *** *** *** ***
F DEBUG   : pid: 700, tid: 700, name: other  >>> ./other <<<
""".replace("\n", "\r\n")


def test_the_newest_entry_of_the_process_is_taken():
    entry = crash_entry(BUFFER, 70)
    assert "old" not in entry
    assert "other" not in entry
    assert frames(entry) == [Frame("/data/local/tmp/my test", 0xB884)]


def test_a_process_that_did_not_crash_has_no_entry():
    assert crash_entry(BUFFER, 7) == ""


@pytest.mark.parametrize("stack", ["", " sp 0000007fc0a01230+48", " sp 0000007fc0a01230(new map is not rw)"])
def test_the_newest_format_is_read_and_a_parent_is_not_taken_for_its_child(stack):
    buffer = (
        "F DEBUG   : *** *** *** *** *** ***\n"
        "F DEBUG   : pid: 71, ppid: 70, tid: 71, name: t  >>> ./t <<<\n"
        "F libc    : Fatal signal 11 (SIGSEGV), code 1 in tid 9 (app), pid 9 (app)\n"
        f"F DEBUG   :       #00 pc 000000000000b884{stack}  /data/t (main+24)\n"
        "E AndroidRuntime: FATAL EXCEPTION: some app\n"
    )
    assert frames(crash_entry(buffer, 71)) == [Frame("/data/t", 0xB884)]
    assert "app" not in crash_entry(buffer, 71)
    assert crash_entry(buffer, 70) == ""
