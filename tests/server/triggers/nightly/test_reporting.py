import tracemalloc

from sqlalchemy import insert, literal, select, text

from testrack.server.questions.nightly.comparing import add_changes
from testrack.server.questions.nightly.wording import MOST_ROWS
from testrack.server.store.readings import Readings
from testrack.server.store.schema.runs import Result, Run
from tests.server.triggers.outbox.stepped import service

FAILING = "Failing since the last run"


def test_the_report_says_what_changed_and_looks_past_a_night_that_says_nothing(open_lab, database):
    lab = open_lab(devices=["phone", "tablet"])
    steady = {"fine": "passed", "old": "failed"}
    passing = dict.fromkeys(["breaks", "unseen", "flakes", "dropped", "muted"], "passed")
    first, sections = lab.night(steady | passing | {"mended": "failed", "away": "failed"})
    assert sections == {
        "Schedule nightly": ("no earlier run has results to compare with",),
        "Expected devices that ran nothing": ("tablet: the farm has never seen it",),
    }
    unclear = {"unseen": "not_run", "away": "not_run", "flakes": "failed passed", "mended": "failed"}
    second, _ = lab.night(steady | passing | unclear, device="spare")
    lab.night({"fine": "not_run"})
    failing = dict.fromkeys(["breaks", "unseen", "flakes", "away", "added"], "failed")
    changed = steady | failing | {"mended": "passed", "muted": "skipped"}
    last, sections = lab.night(changed, driver_version="2.0", os_build="B2")
    assert sections == {
        "Schedule nightly": (f"compared with {second}",),
        FAILING: (
            f'added in suite "ops" on Mali (arm), device phone: no earlier pass, first bad {last}',
            f'breaks in suite "ops" on Mali (arm), device phone: last good {second}, first bad {last}',
            f'flakes in suite "ops" on Mali (arm), device phone: last good {first}, first bad {last}',
            f'unseen in suite "ops" on Mali (arm), device phone: last good {first}, first bad {last}',
        ),
        "Fixed": (f'mended in suite "ops" on Mali (arm), device phone: last bad {second}',),
        "Other changes": (
            f'away in suite "ops" on Mali (arm), device phone: it still fails there, as at {first}',
        ),
        "Lost coverage": (
            'suite "ops" lost 1 test: dropped (gone)',
            'suite "ops" lost 1 test: muted (skipped)',
        ),
        "Driver and OS updates": ("phone: driver arm 1.0 → arm 2.0", "phone: OS A1 → B2"),
        "Expected devices that ran nothing": (
            "spare: removed",
            "tablet: the farm has never seen it",
        ),
    }


def test_a_night_that_turns_red_without_a_new_failure_says_why(open_lab):
    lab = open_lab()
    known = [
        {"test": "excused", "expect": "fail", "reason": "bug"},
        {"test": "shaky", "expect": "flaky", "reason": "bug"},
    ]
    lab.desk.job({"ops": {"command": ["true"]}}, expectations=known)
    first, _ = lab.night({"excused": "failed", "shaky": "failed passed", "flakes": "passed"})
    lab.desk.job({"ops": {"command": ["true"]}}, expectations=known[1:])
    _, sections = lab.night({"excused": "failed", "shaky": "passed", "flakes": "failed passed"})
    where = 'in suite "ops" on Mali (arm), device phone'
    assert sections == {
        "Schedule nightly": (f"compared with {first}; the status of run 1 was passed",),
        "Other changes": (
            f"excused {where}: no expectation covers its failure any more; one did at {first}",
            f"flakes {where}: it flaked",
        ),
    }


def test_a_broken_job_file_loses_no_test_and_hides_no_removal(open_lab):
    lab = open_lab()
    lab.night({"stays": "passed", "goes": "passed"})
    lab.desk.write("job.yaml", "suites: [")
    lab.desk.commit("Break the job")
    lab.fire()
    sections = {each.title: each.lines for each in lab.report(2).sections}
    assert sections["Lost coverage"] == ('suite "ops" lost 2 tests: goes (not run), stays (not run)',)
    lab.desk.job({"ops": {"command": ["true"]}})
    assert lab.night({"stays": "passed"})[1]["Lost coverage"] == ('suite "ops" lost 1 test: goes (gone)',)


def test_a_commands_cases_are_named_in_its_place(open_lab):
    lab = open_lab()
    lab.night(
        {"a/x": "passed", "a": "passed", "b/x": "failed", "b": "failed", "c/x": "passed", "c": "passed"}
    )
    _, sections = lab.night({"a/x": "failed", "a": "failed", "b/x": "passed", "b": "passed"})
    assert [line.split()[0] for line in (*sections[FAILING], *sections["Fixed"])] == ["a/x", "b/x"]
    assert sections["Lost coverage"] == ('suite "ops" lost 1 test: c/x (gone)',)


def test_bisections_are_one_for_a_cause_and_no_more_than_asked(open_lab):
    lab, tests = open_lab(bisect=2), ["a1", "a2", "b1", "c1"]
    lab.night(dict.fromkeys([*tests, "same"], "passed"))
    before, sections = lab.night(dict.fromkeys(tests, "passed") | {"same": "failed"}, commit=False)
    assert "it passed at this same commit" in sections[FAILING][0]
    assert len(lab.runs) == 2
    _, sections = lab.night(dict.fromkeys(tests, "failed"))
    children = [run.submission for run in lab.runs if run.parent_id == 3]
    assert [child.selections[0].tests for child in children] == [("a1",), ("b1",)]
    assert {(child.question.good[:10], child.selections[0].place.device) for child in children} == {
        (before[:10], "phone")
    }
    assert sections["Bisection of b1 (run 5)"] == ("still looking for the first bad commit",)


def test_the_webhook_gets_the_report_once_it_answers(open_lab, caplog):
    statuses, received = [503, 200], []

    def answer(method, path, headers, body):
        received.append(body)
        return statuses.pop(0), {}, ""

    with service(answer) as url:
        lab = open_lab(webhook=f"{url}/secret")
        lab.night({"a": "failed"})
        for _ in range(2):
            lab.skip_pauses()
            lab.work()
    assert len(received) == 2
    assert (received[1]["schedule"], received[1]["run"]["status"]) == ("nightly", "failed")
    assert "https://farm.example/runs/1" in received[1]["text"]
    assert "answered 503" in caplog.text
    assert "secret" not in caplog.text


def test_a_report_on_10_000_changes_is_short_and_takes_little_memory(open_lab):
    lab = open_lab()
    lab.night({"t": "passed"})
    lab.night({"t": "failed"})
    count = text("WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 9999) SELECT i FROM n")
    numbers = count.columns(i=Result.test.type).subquery()
    same = [column for column in Result.__table__.columns if column.name not in ("id", "test")]
    with lab.store.write() as db:
        copies = select(literal("t") + numbers.c.i, *same).join_from(Result, numbers, literal(True))
        db.execute(insert(Result).from_select([Result.test, *same], copies))
    with lab.store.read() as db:
        run = db.get_one(Run, 2)
        run.changes, run.sections, lab.store.readings = None, (), Readings()
        tracemalloc.start()
        with db.no_autoflush:
            add_changes(db, run)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert run.sections[0].lines[MOST_ROWS:] == (f"and {10_000 - MOST_ROWS:,} more",)
    assert peak_bytes < 3 << 20
