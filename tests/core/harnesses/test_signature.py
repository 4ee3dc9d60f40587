import pytest

from testrack.core.harnesses.signature import signature


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("/home/a/src/ops.cpp:12: Failure\nx is 1", "../../src/ops.cpp:340: Failure\r\nx is 1"),
        ("src/ops.cpp:12:3: overflow", "lib/core/ops.cpp:14:9: overflow"),
        ("cannot open /tmp/run-1/model", "cannot open /data/local/tmp/model"),
        ("freed 0x7ffc12345678 after 12 ms", "freed 0x55aa00ff1234 after 1.5 s"),
        ("fault addr 0xe1234567", "fault addr 0x0"),
        ("==12==ERROR in pid 12, tid: 13", "==4567==ERROR in pid 4567, tid: 4570"),
        ("2026-01-02T03:04:05.678Z lost", "2027-11-12 13:14:15 lost"),
        ("E 00:00:00.001234 executorch:method.cpp:123] bad", "E 00:00:01.5 executorch:method.cpp:130] bad"),
        ("02-06 11:22:50.508  1301  1507 F libc: bad", "03-07 01:02:03.004 22 22 F libc: bad"),
        ("#00 pc 000000000000b884  /a/x.so (f+24) (BuildId: ab)", "#00 pc 000000000000c000  /b/x.so (f+8)"),
        ("./t(+0x1189)[0x401189]", "/b/t(+0x2000)[0x402000]"),
    ],
)
def test_one_failure_reads_the_same_wherever_it_happens(one, other):
    assert signature(one) == signature(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Which is: 2", "Which is: 5"),
        ("Which is: 0xDEADBEEF", "Which is: 0xCAFEF00D"),
        ("Which is: 0.25", "Which is: 0.75"),
        ("Value of: width/2", "Value of: height/2"),
        ("3/4 wrong", "1/4 wrong"),
        ("/src/add.cpp:1: Failure", "/src/mul.cpp:1: Failure"),
        ("Crashed with SIGSEGV", "Crashed with SIGABRT"),
        ("2 shaders", "3 shaders"),
    ],
)
def test_different_failures_stay_different(one, other):
    assert signature(one) != signature(other)


@pytest.mark.parametrize("piece", ["1", "a", "/", "a/", "a.", "1.", "=", "0x", " ", "1 "])
def test_a_long_repetitive_message_is_signed_before_the_time_limit(piece):
    assert signature(piece * 200_000 + " end").endswith("end")
