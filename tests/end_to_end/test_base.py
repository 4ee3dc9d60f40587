"""`testrack run --base`."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.end_to_end.desk import eventually
from tests.end_to_end.farm import Farm
from tests.end_to_end.scripted import project, suite

BOTH_DRIVERS = "swiftshader=1,lavapipe=1"


def verdicts(finished):
    return {test: result["verdict"] for test, result in finished.results.items()}


def purposes(desk):
    with closing(sqlite3.connect(desk.home / "testrack.db")) as db:
        return [purpose for (purpose,) in db.execute("SELECT purpose FROM runs WHERE parent_id NOT NULL")]


def files(desk):
    return {path: path.stat().st_mtime_ns for path in desk.project.rglob("*")}


def test_only_the_same_failure_is_excused_and_the_checkout_is_not_touched(desk):
    suites = {
        "same": suite('fail "bad address 0x7f12345678$$ in $PWD/lib.sh"'),
        "other": suite('fail "side $side"'),
        "regressed": suite("[ $side = base ] || fail wrong"),
        "old_flake": suite("[ $side = base ] && n=7 || n=2; ! every $n old$side || fail race", repeat=2),
        "new_flake": suite("[ $side = base ] || ! every 2 new || fail race", repeat=2),
        "ignored_data": suite('fail "$(cat model.bin)"', files="model.bin"),
        "ignored_code": {"command": ["./tool.bin"]},
        "linked": suite('fail "$(cat data/link)"', files="data"),
    }
    desk.write(".gitignore", "*.bin")
    desk.write("model.bin", "weights")
    desk.write("tool.bin", "exit 1", executable=True)
    desk.write("data/real", "text").with_name("link").symlink_to("real")
    project(desk, suites, "side=base")
    fork = desk.commit("Base")
    desk.write("lib.sh", "side=change")
    desk.commit("Break main too, after the fork")
    desk.git("switch", "--quiet", "--create", "feature", fork)
    project(desk, suites | {"added": suite("fail always")}, "side=change")
    before = files(desk)

    finished = desk.run("--base", "main", "--direct").expect(1)

    assert verdicts(finished) == {
        "same": "broken_on_base",
        "other": "new",
        "regressed": "new",
        "old_flake": "broken_on_base",
        "new_flake": "flaky",
        "added": "new",
        "ignored_data": "broken_on_base",
        "ignored_code": "new",
        "linked": "broken_on_base",
    }
    assert "in another way" in finished.results["other"]["note"]
    assert "passes 52 of 52 times" in finished.results["new_flake"]["note"]
    assert finished.report["counts"] == {"broken_on_base": 4, "new": 4, "flaky": 1}
    assert "the working tree's copy\n  model.bin\n" in finished.stdout
    assert finished.report["answer"]["commit"] == fork
    assert "waiting: " in finished.stdout
    assert files(desk) == before


def test_each_gpu_is_compared_with_itself_and_timing_can_be_turned_off(desk):
    script = '[ $side = base ] && env | grep -qi "^VK.*swiftshader" || fail wrong'
    suites = {"test": suite(script, each="driver"), "bench": suite("echo 5", metrics={"ms": r"(\d)"})}
    project(desk, suites, "side=base", speed={"pairs": 0})
    desk.commit("Base")
    desk.write("lib.sh", "side=change")
    report = desk.run("--base", "HEAD", virtual=BOTH_DRIVERS).expect(1).report
    assert report["answer"]["speed"] == []
    assert {each["driver"]: each["verdict"] for each in report["results"] if each["suite"] == "test"} == {
        "swiftshader": "new",
        "lavapipe": "broken_on_base",
    }


def test_a_base_that_does_not_build_excuses_nothing(desk):
    project(desk, {"test": suite("fail wrong")}, "(")
    desk.commit("Base")
    desk.write("lib.sh", "")
    finished = desk.run("--base", "HEAD").expect(1)
    assert verdicts(finished) == {"test": "new"}
    assert 'On the base, suite "test" does not build' in (desk.out / "summary.md").read_text().replace(
        "\\", ""
    )
    assert len(purposes(desk)) == 1


def test_a_failed_build_or_requirement_is_not_excused(desk):
    required = {"command": ["false"], "require": "required"}
    project(desk, {"unbuilt": suite("true"), "required": required}, "(")
    desk.commit("Base")
    finished = desk.run("--base", "HEAD").expect(1)
    assert verdicts(finished) == {"required": "broken_on_base"}
    assert len(finished.report["errors"]) == 2
    assert finished.report["answer"]["obstacles"]["unbuilt"]["conduct"] == "does_not_build"
    assert "The base never excuses" in finished.stdout


@pytest.mark.parametrize("is_stored", [False, True], ids=["asked", "stored"])
def test_lost_tests_and_new_expectations_are_reported_in_a_run_that_passes(desk, is_stored):
    def write(names, *expectations, **more):
        test = suite("[ {name} != old ]", matrix={"name": names})
        table = suite("printf '%s OK\\n' $rows", cases={"pattern": r"^(?P<name>\w+) (?P<status>OK)$"})
        rows = f"rows='{' '.join(names)}'"
        project(desk, {"t": test, "table": table, **more}, rows, expectations=[always_skipped, *expectations])

    always_skipped = {"test": "t[name=never]", "expect": "skip", "reason": "from the start"}
    write(["kept", "old", "never", "skipped", "dropped"], gone=suite("true"))
    desk.commit("Base")
    if is_stored:
        desk.run().expect(1)
    write(
        ["kept", "old", "never", "skipped"], {"test": "t[name=skipped]", "expect": "skip", "reason": "hush"}
    )

    finished = desk.run("--base", "HEAD").expect(0)

    answer = finished.report["answer"]
    lost = {each["test"]: each["how"] for each in answer["lost"]}
    assert lost == {"t[name=dropped]": "dropped", "table/dropped": "dropped", "t[name=skipped]": "skipped"}
    assert answer["removed_suites"] == ["gone"]
    assert [entry["reason"] for entry in answer["added_expectations"]] == ["hush"]
    assert "t[name=skipped] (skip): hush" in finished.stdout
    assert len(purposes(desk)) == (1 if is_stored else 3)


def test_an_order_dependent_failure_is_tried_on_the_base_after_its_polluter(desk, compile_cpp):
    program = compile_cpp(Path(__file__).with_name("polluted_test.cpp"), "-lgtest", "-lgtest_main")
    desk.copy(program, "test")
    desk.job({"order": {"gtest": "test"}})
    desk.commit("Base")
    victim = desk.run("--base", "HEAD").expect(0).results["Order.victim"]
    assert (victim["spoiler"], victim["verdict"]) == ("Order.polluter", "broken_on_base")


def test_metrics_are_compared_by_turns_and_fail_the_run_only_on_request(desk):
    script = 'echo "ms=$ms fps=$fps size=5"'
    metrics = {"ms": r"ms=(\d+)", "fps": {"pattern": r"fps=(\d+)", "better": "higher"}, "size": r"size=(\d+)"}
    suites = {"bench": suite(script, metrics=metrics)}
    project(desk, suites, "ms=100 fps=50")
    desk.commit("Base")

    project(desk, suites, "ms=110 fps=60", speed={"pairs": 6})
    advised = desk.run("--base", "HEAD", "--direct").expect(0)
    found = {
        each["metric"]: (each["finding"], round(each["ratio"], 6))
        for each in advised.report["answer"]["speed"]
    }
    assert found == {"ms": ("worse", 1.1), "fps": ("better", 1.2), "size": ("same", 1)}
    assert "ms: worse, 1.100 (95% interval 1.100 to 1.100, 6 pairs)" in advised.stdout
    turns = "".join("A" if ": base" in each else "B" for each in purposes(desk) if each[-1].isdigit())
    assert turns == "ABBA" * 3

    project(desk, suites, "ms=110 fps=60", speed={"pairs": 6, "fail_above": 1.05})
    enforced = desk.run("--base", "HEAD", "--direct").expect(1).report
    [error] = enforced["errors"]
    assert "ms: worse" in error
    assert "fps" not in error
    assert enforced["bytes_pushed"] == 0


def test_a_base_whose_job_is_faulty_excuses_nothing(desk):
    desk.write("job.yaml", "suites: [")
    desk.commit("Base")
    desk.job({"t": {"command": ["false"]}})
    finished = desk.run("--base", "HEAD").expect(1)
    assert "excuses nothing, since its job file cannot be read" in finished.stderr


def test_a_bad_base_is_refused_before_anything_starts(desk):
    project(desk, {"test": suite("true")}, "")
    assert "not in a git checkout" in desk.run("--base", "main").expect(2).stderr
    desk.commit("Base")
    assert "no branch, tag or commit 'mian'" in desk.run("--base", "mian").expect(2).stderr
    assert not (desk.home / "testrack.db").exists()


def test_a_farm_is_sent_the_base_and_excuses_nothing_when_its_run_there_is_cut_short(tmp_path):
    with Farm(tmp_path) as farm:
        farm.add_agent()
        farm.add_builder()
        desk, client = farm.start().desk, farm.client
        project(desk, {"quick": suite("fail wrong"), "slow": suite("sleep $pause; fail wrong")}, "pause=600")
        desk.commit("Base")
        desk.write("lib.sh", "pause=0")

        following = farm.start_run("--base", "HEAD", "--suite", "quick")
        eventually(lambda: client.runs(parent=1).runs)
        farm["server"].restart()
        assert verdicts(desk.finish(following).expect(0)) == {"quick": "broken_on_base"}

        following = farm.start_run("--base", "HEAD")
        [parent] = eventually(lambda: [run for run in client.runs().runs if run.id > 1])
        [child] = eventually(lambda: [run for run in client.runs(parent=parent.id).runs if run.counts])
        assert client.report(parent.id).waiting.startswith("running the failed tests on the base")
        client.cancel(child.id)
        finished = desk.finish(following).expect(1)
        assert verdicts(finished) == {"quick": "new", "slow": "new"}
        assert "met farm trouble" in finished.results["quick"]["note"]


def test_a_base_in_lfs_has_its_files_and_excuses_nothing_that_never_ran(desk):
    suites = {
        name: {"command": ["grep", "-qx", "right", f"{name}.bin"], "files": f"{name}.bin", "retries": 0}
        for name in ("regressed", "broken", "unpulled")
    }
    desk.job(suites | {"absent": {"command": ["no-such-program"], "retries": 0}})
    desk.commit("Job")
    desk.git("lfs", "install", "--local")
    desk.git("lfs", "track", "*.bin")
    for name, text in {"regressed": "right", "broken": "wrong", "unpulled": "right"}.items():
        desk.write(f"{name}.bin", text)
    desk.commit("Base")
    desk.git("lfs", "install", "--local", "--force", "--skip-smudge")
    (desk.project / "unpulled.bin").unlink()
    desk.git("restore", "unpulled.bin")
    desk.write("regressed.bin", "wrong")

    finished = desk.run("--base", "main").expect(1)

    expected = {"regressed": "new", "broken": "broken_on_base", "unpulled": "new", "absent": "new"}
    assert verdicts(finished) == expected
    assert "passes 1 of 1" in finished.results["regressed"]["note"]
    assert "only git LFS pointers for unpulled.bin" in finished.results["unpulled"]["note"]
