"""What a run says about tests that misbehave."""

import hashlib
import xml.etree.ElementTree as ET

import pytest


def test_each_test_gets_one_result_and_a_crash_or_a_hang_costs_only_itself(desk, scripted):
    tests = "A.one=print;A.crash=print,segv;A.two=pass;A.hang=child,print,hang;"
    tests += "A.quits=exit;A.bytes=bytes;A.off=skip"
    desk.job({"api": scripted(tests, timeout="3s", retries=0)})
    run = desk.run(virtual="swiftshader=2").expect(1)

    assert run.outcomes == {
        "A.one": "passed",
        "A.crash": "crashed",
        "A.two": "passed",
        "A.hang": "timeout",
        "A.quits": "crashed",
        "A.bytes": "failed",
        "A.off": "skipped",
    }
    binary = hashlib.sha256((desk.project / "bin/scripted").read_bytes()).hexdigest()
    for test, result in run.results.items():
        assert result["verdict"] == (None if result["outcome"] in ("passed", "skipped") else "new"), test
        assert (result["driver"], result["binary_sha256"]) == ("swiftshader", binary)
        assert all(result[fact] for fact in ("device", "gpu", "driver_version", "os_build"))
    logs = {
        test: (desk.out / result["attempts"][0]["log"]).read_bytes() for test, result in run.results.items()
    }
    assert b"output of A.hang" in logs["A.hang"]
    assert b"output of A.one" not in logs["A.crash"]
    assert b"\0\xff" in logs["A.bytes"]
    assert len(ET.parse(desk.out / "junit.xml").findall(".//testcase")) == 7
    assert (run.report["format"], run.report["status"]) == (1, "failed")


def test_reruns_explain_a_failure_and_never_erase_it(desk, scripted):
    same_files = {"identical": True, "pull": "out.txt"}
    desk.job(
        {
            "broken": scripted("Broken.a=fail", retries=2),
            "polluted": scripted("Order.a=pass;Order.leaks=leak;Order.b=pass;Order.victim=no_leaks"),
            "repeated": scripted("Rare.a=every_fourth", repeat=20),
            "varying": scripted("Same.a=write_name;Varies.a=write_count", repeat=4, **same_files),
        }
    )
    run = desk.run().expect(1)
    results = run.results

    assert (results["Broken.a"]["verdict"], len(results["Broken.a"]["attempts"])) == ("new", 3)
    victim = results["Order.victim"]
    assert (victim["outcome"], victim["verdict"], victim["spoiler"]) == ("failed", "new", "Order.leaks")
    rare = results["Rare.a"]
    assert (rare["outcome"], rare["verdict"], rare["failure_rate"]) == ("failed", "flaky", 0.25)
    assert len(rare["attempts"]) == 20
    assert (results["Same.a"]["outcome"], results["Varies.a"]["outcome"]) == ("passed", "failed")

    assert victim["polluters"] == ["Order.leaks"]
    rerun = "--suite polluted --test Order.victim --test Order.leaks"
    assert rerun in run.stdout
    assert desk.run(*rerun.split(), virtual="swiftshader=2").expect(1).outcomes["Order.victim"] == "failed"


def test_suites_that_prove_nothing_fail_beside_one_that_passes(desk, scripted):
    desk.job(
        {
            "fine": scripted("Fine.a=pass"),
            "absent": scripted("Absent.a=pass", require=["Absent.gone"]),
            "required_skip": scripted("Required.a=skip;Required.b=pass", require=["Required.a"]),
            "filtered": scripted("Filtered.a=pass", filter="Typo.*"),
            "all_skip": scripted("Skips.a=skip"),
            "global_skip": scripted("Global.a=pass", {"GLOBAL_SET_UP": "skip"}),
            "too_few": scripted("Few.a=pass", min_tests=2),
            "exit_crash": scripted("Exit.a=pass", {"AT_EXIT": "segv"}),
        }
    )
    run = desk.run().expect(1)

    blamed = {problem["suite"]: problem["message"] for problem in run.report["problems"]}
    assert set(blamed) == {
        "absent",
        "required_skip",
        "filtered",
        "all_skip",
        "global_skip",
        "too_few",
        "exit_crash",
    }
    assert "Absent.gone" in blamed["absent"]
    assert "Typo.*" in blamed["filtered"]
    assert sorted(run.report["errors"]) == sorted(blamed.values())
    assert run.outcomes["Exit.a"] == "passed"
    assert run.outcomes["Global.a"] == "skipped"


@pytest.mark.parametrize(
    ("words", "keys", "said"),
    [
        (["--test", "A.typo"], {}, "no test matches A.typo"),
        ([], {"expectations": [{"test": "*", "expect": "skip", "reason": "all broken"}]}, "nothing ran"),
    ],
)
def test_a_run_in_which_nothing_ran_fails(desk, scripted, words, keys, said):
    desk.job({"api": scripted("A.one=pass")}, **keys)
    assert said in desk.run(*words).expect(1).report["errors"][0]


def test_proposed_expectations_cover_the_failures_until_the_message_changes(desk, scripted):
    def table(script):
        return {"command": ["sh", "-c", script], "cases": {"pattern": r"(?P<name>\w+) (?P<status>[A-Z]+)"}}

    rows = table("echo add OK; echo mul FAILED; exit 1")
    desk.job({"api": scripted("A.wrong=fail;A.flake=every_second;A.mended=fail;A.fine=pass"), "rows": rows})
    assert desk.run().expect(1).results["A.flake"]["verdict"] == "flaky"
    desk.write("known.yaml", desk.testrack("expect", desk.out).expect(0).stdout)
    assert "test: rows\n" not in (desk.project / "known.yaml").read_text()
    expired = {"test": "A.fine", "reason": "old", "expires": "2020-01-01"}

    desk.job(
        {"api": scripted("A.wrong=fail;A.flake=every_second;A.mended=pass;A.fine=pass"), "rows": rows},
        expectations=["known.yaml", expired],
    )
    known = desk.run().expect(0)
    assert {known.results[test]["verdict"] for test in ("A.wrong", "A.flake", "rows/mul", "rows")} == {
        "known"
    }
    assert "A.mended was expected to fail, but passed" in known.stdout
    assert "expired on 2020-01-01" in known.stdout

    changed = {
        "api": scripted("A.wrong=throw"),
        "rows": table("echo mul FAILED; exit 2"),
        "unexplained": table("echo add OK; exit 1"),
        "unknown_row": table("echo mul FAILED"),
    }
    desk.job(changed, expectations=["known.yaml"])
    results = desk.run().expect(1).results
    assert {results[test]["verdict"] for test in ("A.wrong", "rows", "unexplained", "unknown_row")} == {"new"}


def test_a_driver_whose_output_is_zeros_fails_the_comparison_alone(desk):
    desk.write(
        "model.sh",
        "#!/bin/sh\n"
        "case $VK_ICD_FILENAMES in *lavapipe*) head -c 8 /dev/zero;;\n"
        "*) printf '\\0\\0\\200?\\0\\0\\0@';; esac >y\n",
        executable=True,
    )
    compared = {"command": ["./model.sh"], "compare": {"output": "y", "reference": "swiftshader"}}
    desk.job({"model": compared | {"devices": {"driver": "lavapipe"}}})
    by_driver = {
        each["driver"]: each for each in desk.run(virtual="swiftshader,lavapipe").expect(1).report["results"]
    }

    assert by_driver["swiftshader"]["outcome"] == "passed"
    assert (by_driver["lavapipe"]["outcome"], by_driver["lavapipe"]["verdict"]) == ("failed", "new")
    assert "all zeros" in by_driver["lavapipe"]["message"]
    assert {attempt["device"] for attempt in by_driver["lavapipe"]["attempts"]} == {"lavapipe-1"}


def test_a_missing_library_is_one_error_that_names_it(desk, compile_cpp):
    library = compile_cpp(
        desk.write("libgone.cpp", "int gone() { return 0; }"), "-shared", "-Wl,-soname,libgone.so"
    )
    desk.copy(
        compile_cpp(desk.write("user.cpp", "int gone(); int main() { return gone(); }"), str(library)), "user"
    )
    desk.job({"api": {"gtest": "user"}})
    report = desk.run(virtual="swiftshader=2").expect(1).report

    assert len(report["problems"]) == 1
    assert "libgone.so" in report["errors"][0]
