import gzip
import subprocess
import sys
from pathlib import Path

import pytest

from testrack.core.harnesses.junit import OUTSIDE_CASES, ReportError, read_junit

OK = '<testcase name="ok"/>'
MAY_FAIL = '<skipped message="TEST_CASE tagged with !mayfail"/><failure message="0" type="CHECK"/>'


def outcomes(xml):
    return {case.test: case.outcome for case in read_junit(xml if isinstance(xml, bytes) else xml.encode())}


def written_by(*argv, folder, **env):
    subprocess.run(argv, cwd=folder, env=env or None, capture_output=True, timeout=60)
    return (folder / "report.xml").read_bytes()


@pytest.mark.parametrize(
    ("switch", "changed"),
    [
        ("NOTHING", {}),
        ("BREAK", {"Gpu.parses": "failed"}),
        ("LEAK", {"": "failed"}),
        ("NO_DRIVER", {"Gpu.adds": "skipped", "Gpu.parses": "skipped"}),
    ],
)
def test_gtest(compile_cpp, tmp_path, switch, changed):
    program = compile_cpp(Path(__file__).with_name("reporting_test.cpp"), "-lgtest_main", "-lgtest")
    xml = written_by(program, "--gtest_output=xml:report.xml", folder=tmp_path, TZ="PST8", **{switch: "1"})
    sound = {"adds": "passed", "halves": "skipped", "DISABLED_divides": "skipped", "parses": "passed"}
    assert outcomes(xml) == {f"Gpu.{name}": outcome for name, outcome in sound.items()} | changed


def test_ctest_fails_what_it_could_not_run_and_says_why_in_the_output(tmp_path):
    (tmp_path / "CTestTestfile.cmake").write_text("""
        add_test(ok true)
        add_test(skips sh -c "exit 77")
        add_test(off false)
        add_test(fails sh -c "echo 3 is not 4; false")
        add_test(absent /no/such/program)
        add_test(needy true)
        set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
        set_tests_properties(off PROPERTIES DISABLED ON)
        set_tests_properties(fails PROPERTIES FIXTURES_SETUP data)
        set_tests_properties(needy PROPERTIES FIXTURES_REQUIRED data)
    """)
    cases = read_junit(written_by("ctest", "--output-junit", "report.xml", folder=tmp_path))
    assert [case.outcome for case in cases] == ["passed", "skipped", "skipped", "failed", "failed", "failed"]
    assert "3 is not 4" in cases[3].message
    assert "/no/such/program" in cases[4].message


def test_pytest_counts_subtests_that_have_no_case(tmp_path):
    (tmp_path / "test_it.py").write_text("""if True:
        import pytest, unittest
        class Sizes(unittest.TestCase):
            def test_each(self):
                for size in range(3):
                    with self.subTest(size): pass
        @pytest.mark.xfail
        def test_known(): assert 0
        def test_wrong(): assert 0
    """)
    argv = (sys.executable, "-m", "pytest", "--junitxml=report.xml", "-o", "junit_suite_name=engine")
    assert outcomes(written_by(*argv, folder=tmp_path, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")) == {
        "test_it.Sizes.test_each": "passed",
        "test_it.test_known": "skipped",
        "test_it.test_wrong": "failed",
    }


@pytest.mark.parametrize(
    ("failures", "body", "expected"),
    [
        (0, "", {"a": "passed"}),
        (0, MAY_FAIL, {"a": "skipped"}),
        (3, '<failure message="1 == 2" type="CHECK"/>', {"a": "failed"}),
        (1, "", {"a": "passed", OUTSIDE_CASES: "failed"}),  # A [!shouldfail] that passed.
        (1, MAY_FAIL, {"a": "skipped", OUTSIDE_CASES: "failed"}),
    ],
)
def test_catch2_counts_assertions_and_marks_expected_failures(failures, body, expected):
    suite = f'<testsuite name="unit" errors="0" failures="{failures}" skipped="2" tests="9" hostname="tbd">'
    xml = f'<testsuites>{suite}<testcase name="a" status="run">{body}</testcase></testsuite></testsuites>'
    assert outcomes(xml) == expected


@pytest.mark.parametrize("version", ['doctest_version="2.4.9"', ""])
def test_doctest_warnings_pass_and_its_failures_are_told_apart(version):
    warned, failed = read_junit(
        f"""<testsuites><testsuite name="unit" errors="0" failures="2" tests="9" {version}>
        <testcase classname="a.cpp" name="a" status="run">
            <failure message="false" type="WARN">a.cpp:1: WARN( fast ) is NOT correct!</failure></testcase>
        <testcase classname="a.cpp" name="b" status="run">
            <failure message="false" type="CHECK">a.cpp:2: CHECK( right ) is NOT correct!</failure></testcase>
        </testsuite></testsuites>""".encode()
    )
    assert (warned.outcome, failed.outcome) == ("passed", "failed")
    assert "CHECK( right )" in failed.message


def test_a_rerun_by_surefire_erases_no_failure():
    flaky, broken = read_junit(b"""<testsuite xmlns:xsi="x" tests="4" errors="2" skipped="0" failures="1">
        <testcase name="flaky"><flakyFailure message="once">
            <stackTrace>at A.java</stackTrace><system-out>said</system-out></flakyFailure></testcase>
        <testcase name="broken"><error message="boom"/><rerunError message="boom"/></testcase>
    </testsuite>""")
    assert (flaky.outcome, flaky.log) == ("failed", b"at A.java\nsaid\n")
    assert flaky.message == "It is flaky: it failed, and passed when it was run again.\nonce"
    assert (broken.outcome, broken.message) == ("failed", "boom")


@pytest.mark.parametrize(
    ("case", "outcome", "words"),
    [
        ('status="run" result="skipped">', "skipped", ""),
        ('status=" Passed">', "passed", ""),
        ("><system-out>\x1b[32m<![CDATA[<failure/>]]></system-out>", "passed", ""),
        ('status="failed">', "failed", "no reason"),
        ('status="timedout">', "failed", 'status="timedout"'),
        ('result="aborted"><skipped/>', "failed", 'result="aborted"'),
        ("><crash/>", "failed", "<crash>"),
        ("><Failure/>", "failed", "<Failure>"),
        (f">{OK}", "failed", "<testcase>"),
        (">FAILED", "failed", "the text 'FAILED'"),
        ('><properties><failure message="deep"/></properties>', "failed", "deep"),
    ],
)
def test_only_what_is_known_passes(case, outcome, words):
    (found,) = read_junit(f'<testsuite><testcase name="a" {case}</testcase></testsuite>'.encode())
    assert found.outcome == outcome
    assert words in found.message


@pytest.mark.parametrize(
    ("xml", "words"),
    [
        (f'<testsuite name="s">{OK}<error message="no driver"/></testsuite>', "outside any case: no driver"),
        (f"<testsuites><testsuite>{OK}</testsuite><failure/></testsuites>", "<failure> is outside"),
        (f'<testsuite tests="2">{OK}</testsuite>', "tests=2, but its cases show 1"),
        (f'<testsuite errors="1">{OK}</testsuite>', "failures=1, but its cases show 0"),
        (f'<testsuite skipped="1">{OK}</testsuite>', "skipped=1"),
        (f'<testsuite failures="some">{OK}</testsuite>', "no count"),
        (f'<testsuites failures="1"><testsuite failures="0">{OK}</testsuite></testsuites>', "failures=1"),
        (f'<testsuites><testsuite tests="3"/><testsuite>{OK}</testsuite></testsuites>', "tests=3"),
        (f"<testsuite>{OK}<group>{OK}</group></testsuite>", "<group>"),
        (f"<testsuite>{OK}Segmentation fault</testsuite>", "Segmentation fault"),
    ],
)
def test_what_no_case_accounts_for_fails_and_the_cases_are_kept(xml, words):
    kept, outside = read_junit(xml.encode())
    assert (kept.outcome, outside.test, outside.outcome) == ("passed", OUTSIDE_CASES, "failed")
    assert words in outside.message


@pytest.mark.parametrize(
    ("xml", "words"),
    [
        (b"", "empty"),
        (b'{\n  "tests": 2\n}', "it is JSON"),
        (b"1..1\nok 1 - adds\n", "it is TAP"),
        (b"<!DOCTYPE html><html><br></html>", "it is HTML"),
        (b"<Catch2TestRun/>", "--reporter junit"),
        (b"<doctest/>", "--reporters=junit"),
        (f"<results>{OK}</results>".encode(), "root is <results>"),
        (gzip.compress(b"<testsuite/>"), "gzip"),
        ('<testsuite name="wide"/>'.encode("utf-16"), "UTF-16"),
        (b'Running main()\n<?xml version="1.0"?><testsuite/>', "other output precedes"),
        (b"<testsuite/>\n<testsuite/>", "after the end of the report, in line 2"),
        (b'<!DOCTYPE a [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><testsuite>&b;</testsuite>', "entities"),
        (b"<testsuite>" * 2000 + b"</testsuite>" * 2000, "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_report_is_named_for_what_it_is(xml, words):
    with pytest.raises(ReportError, match=words):
        read_junit(xml)


def test_a_report_that_is_cut_anywhere_is_refused():
    xml = b'<testsuite><testcase name="a"><system-out><![CDATA[hi]]></system-out></testcase></testsuite>'
    for end in range(1, len(xml)):
        with pytest.raises(ReportError, match="cut short"):
            read_junit(xml[:end])


def test_one_case_past_the_limit_shows_that_there_are_too_many(monkeypatch):
    monkeypatch.setattr("testrack.core.harnesses.junit.CASE_LIMIT", 5)
    assert len(read_junit(f"<testsuite>{OK * 9}</testsuite>".encode())) == 6
