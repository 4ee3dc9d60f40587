from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from testrack.core.errors import InputError
from testrack.server.runs.submitting.rerunning import rerun_failures

DAY_S = 86400


def daily(hours_ago):
    return f"0 {(datetime.now(UTC) - timedelta(hours=hours_ago)).hour} * * *"


def test_two_servers_catch_up_the_latest_night_once_and_report_the_others(open_lab, desk, database):
    desk.write("ci/job.yaml", "source: ../src\ninclude: ../job.yaml\r\n")
    head = desk.commit("Move the job")
    labs = [open_lab(cron=daily(3), job="ci/job.yaml", ref="main") for _ in range(2)]
    labs[0].work()
    assert not labs[0].runs
    for _ in range(2):
        labs[0].was_down_for(3 * DAY_S)
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda lab: lab.work(), labs))
    [run] = labs[1].runs
    source = run.submission.source
    assert (run.schedule, run.branch, source.ref, source.directory) == ("nightly", "main", head, "src")
    assert run.submission.command == ("testrack", "run", "ci/job.yaml")
    [notice] = labs[0].report(run.id).problems
    assert "missed 2 earlier runs" in notice.message


def test_a_night_that_is_too_long_ago_is_reported_as_a_run_in_error(open_lab):
    lab = open_lab(cron=daily(3), catch_up="1h")
    lab.work()
    lab.was_down_for(DAY_S)
    lab.work()
    report = lab.report(1)
    assert report.status == "error"
    assert "missed by more than its catch_up of 1 h" in report.errors[0]
    with lab.store.write() as db, pytest.raises(InputError, match="nothing to rerun"):
        rerun_failures(db, db.merge(lab.runs[0]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("include: job.yaml\nsuits: {}", 'other.yaml:2: suits: unknown key "suits"'),
        ("include: gone.yaml", "gone.yaml is not a file in HEAD"),
        ("include: job.yaml\nsource: ../..", "is outside the repository"),
        ("include: job.yaml\nsource: /etc", "is outside the repository"),
    ],
)
def test_a_broken_job_file_gives_a_run_in_error_that_says_why(open_lab, desk, text, message):
    desk.write("other.yaml", text)
    desk.commit("Break the job")
    lab = open_lab(job="other.yaml")
    lab.fire()
    assert lab.report(1).status == "error"
    assert message in lab.report(1).errors[0]


def test_a_repository_out_of_reach_is_tried_again_until_it_is_too_late(open_lab, desk):
    lab, away = open_lab(), desk.project.rename(desk.project.with_name("away"))
    lab.fire()
    assert not lab.runs
    lab.fire(ago_s=DAY_S)
    assert "there is no git repository" in lab.report(1).errors[0]
    away.rename(desk.project)
    lab.skip_pauses()
    lab.work()
    assert [run.status for run in lab.runs] == ["error", "queued"]


def test_a_job_may_name_another_repository(open_lab, desk):
    desk.job({"ops": {"command": ["true"]}}, source={"git": "/upstream", "ref": "next"})
    desk.commit("Test upstream")
    lab = open_lab()
    lab.fire()
    [run] = lab.runs
    assert (run.submission.source.url, run.submission.source.ref, run.branch) == ("/upstream", "next", None)
