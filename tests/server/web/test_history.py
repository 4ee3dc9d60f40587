"""A test's History."""

import json
import re

from playwright.sync_api import expect

from testrack.agent.health.inventory import Source, survey
from testrack.agent.health.settings import DeviceSettings
from testrack.core.devices import Gpu
from testrack.core.sources import GitSource
from testrack.core.vulkan.use import GpuUse
from testrack.messages.submission import Selection
from testrack.server.runs.submitting.new_run import submit
from testrack.server.store.schema.runs import Run
from testrack.server.store.views import history
from tests.agent.android import VKJSON, virtual_phone
from tests.server.triggers.github.conftest import github, open_hub  # noqa: F401
from tests.server.web.conftest import served
from tests.server.web.history import add_run
from tests.server.web.played import SUITE, device, failing, passing

HISTORY = "/tests/history?job=engine&suite=ops&test=t"


def tracks(played, **keys):
    with played.store.read() as db:
        return history.of_test(db, "ops", "t", job="engine", **keys).tracks


def test_the_last_pass_is_a_clean_one_of_the_latest_commit_and_the_others_are_marked(site, played, page):
    played.devices.pop()
    good = played.play(passing("t"), "a", tree={"committed_at": 1000})
    bad = played.play(failing("t"), "b", tree={"committed_at": 2000})
    played.play(passing("t"), "b", tree={"dirty": True})
    played.play(passing("t"), "b", experiment=True)
    played.play(passing("t"), "c", pr=7)
    played.play(passing("t"), "a")
    played.play(passing("t"), "0", tree={"committed_at": 500})
    rerun = played.play(passing("t"), "a", selections=[Selection(suite="ops", tests=["t"])])
    topic = played.play(passing("t"), "d", tree={"branch": "topic"})
    with site.store.write() as db:
        db.get_one(Run, rerun).rerun_of = good
    page.goto(site.url + HISTORY)

    expect(page.locator("article > header .badge")).to_have_text("failed")
    expect(page.locator(".figures > div")).to_contain_text(
        [re.compile(f"passed on main.*run {good}, main, a+", re.S), f"run {bad}, main, bbbbbbbbbb"]
    )
    rows = page.locator(".sightings tr")
    expect(rows).to_contain_text([commit * 10 for commit in "da0acbbba"])
    assert [row.locator(".tag").all_inner_texts() for row in rows.all()] == [
        [],
        ["rerun", "older commit"],
        ["older commit"],
        ["older commit"],
        ["pull request"],
        ["experiment"],
        ["uncommitted changes"],
        [],
        [],
    ]
    expect(page.locator(".strip .aside")).to_have_count(7)
    page.get_by_label("Branch").fill("topic")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator(".figures > div")).to_contain_text([f"run {topic}, topic", "none"])


def test_a_night_is_right_about_a_branch_that_was_set_back_and_a_false_date_outdates_nothing(played):
    played.devices.pop()
    played.play(passing("t"), "a")
    played.play(failing("t"), "b")
    played.play(passing("t"), "a", schedule="nightly")
    played.play(passing("t"), "a")
    played.play(passing("t"), "c", tree={"committed_at": 2**40})
    played.play(passing("t"), "d", tree={"committed_at": 2**35})
    [track] = tracks(played).values()
    assert len(track.own) == len(track.sightings) == 6


def test_a_run_knows_when_its_commit_was_made(site, past):
    with site.store.read() as db:
        assert db.get_one(Run, 1).snapshot.committed_at == int(past.git("log", "-1", "--format=%ct", "main"))


def test_an_question_and_its_steps_are_no_history(site):
    with site.store.write() as db:
        for kind in ("proof", "bisection", "divergence", "listing", "step"):
            add_run(db, passing("ops")).kind = kind
    with site.store.read() as db:
        found = history.of_test(db, "ops", "ops").tracks.values()
    assert [[each.run.id for each in track.sightings] for track in found] == [[1, 2], [1, 2]]


def test_history_goes_on_through_each_driver_and_an_update_that_renames_the_gpu(site, played, page):
    other = played.devices.pop()
    played.job = {"suites": {"ops": SUITE | {"each": None}}}
    first = played.play(passing("t", duration_s=1), "a")
    played.devices.append(other)
    played.job = {"suites": {"ops": SUITE}}
    played.play(failing("t", duration_s=1), "b")
    played.devices[0] = device("lavapipe", renamed := "llvmpipe (LLVM 19.1.7, 256 bits)")
    played.play(failing("t", duration_s=1), "c")
    page.goto(site.url + HISTORY)

    expect(page.locator("article > header h3")).to_have_text([renamed, "SwiftShader Device"])
    card = page.locator("article").first
    expect(card.locator(".strip > *")).to_have_text(["", "", f"{renamed} →", ""])
    expect(card.locator(".figures > div").first).to_contain_text(f"run {first},")
    expect(page.locator(".plot .update")).to_have_text([renamed])


def test_updates_of_a_phone_are_marked_and_so_is_their_rollback(played, tmp_path):
    def probed(build, driver_version):
        report = json.loads(json.dumps(VKJSON))
        report["devices"][0]["properties"]["driverVersion"] = driver_version
        phone.write("vkjson", json.dumps(report))
        phone.set_properties({"ro.build.fingerprint": build})
        return survey(Source(phone.rack.adb_port), DeviceSettings(), tmp_path / "profiles")

    with virtual_phone(tmp_path / "rack") as phone:
        old, patched, new = probed("A1", 512 << 22), probed("A2", 512 << 22), probed("B1", 513 << 22)
    for played.devices in (old, patched, new, new, patched):
        played.play(passing("t"))
    track = tracks(played)[Gpu("adreno", "Adreno (TM) 740")]
    marks = [track.updates.get(each.id) for each in track.sightings]
    assert marks == [None, "OS update", "driver 513.0.0", None, "driver 512.0.0"]


def test_a_pass_in_a_pull_request_from_github_is_not_the_last_pass(open_hub, github, desk, broker):  # noqa: F811
    hub = open_hub()
    hub.deliver(github.push(head := desk.commit("Mend it")))
    source = GitSource(url=str(desk.project), ref="b" * 40)
    own = {"source": source, "pr": None, "key": None, "question": None, "branch": "main"}
    asked = hub.runs[0].submission.model_copy(update=own)
    with hub.store.write() as db:
        submit(db, asked)
    hub.end(2, {"t": "failed"})
    hub.end(1, {"t": "passed"})
    with served(hub.store, broker) as site:
        text = " ".join(re.sub("<[^>]+>", " ", site.get("/tests/history?suite=ops&test=t").text).split())
    assert "Last passed on main none" in text
    assert f"passed run 1 PR 7, {head[:10]} pull request" in text


def test_every_number_has_a_readable_plot(site, played, page):
    played.devices.pop()
    metrics = {f"m{number}": 12_340 for number in range(11)} | {"tiny": 0.00001234}
    use = GpuUse(seen="work", peak_memory_bytes=2_500_000)
    row = passing("t/row", case_of="t", metrics={"us": 7})
    played.play([*row, *passing("t", metrics=metrics, duration_s=0.25, gpu_use=use)])
    played.play(passing("t", duration_s=9, hot=True))
    bad = played.play(passing("t", outcome="timeout", duration_s=300))
    page.goto(site.url + HISTORY)

    expect(page.locator("figcaption h3")).to_have_text(["Duration", "Peak GPU memory", *metrics])
    lasts = ["300 s", "2.5 MB", *["12,340"] * 11, "0.00001234"]
    expect(page.locator("figcaption .last")).to_contain_text(lasts)
    duration = page.locator(".plot").first
    expect(duration.locator("circle")).to_contain_text(["250 ms", f"300 s in run {bad}"])
    expect(duration.locator("circle")).to_have_count(2)
    expect(duration.locator(".failing")).to_have_count(1)
    expect(duration.locator("text")).to_have_text(["0", "750 ms", "↑"])
    page.goto(f"{site.url}{HISTORY}/row")
    expect(page.locator("figcaption h3")).to_have_text(["us"])


def test_a_very_long_name_has_its_history_whole_or_as_it_is_shown(site, played, page):
    name = "t" + "é" * 1500
    played.play(passing(name))
    page.goto(f"{site.url}/tests/history?suite=ops&test={name}")
    expect(page.locator(".strip .passed")).to_have_count(2)
    page.goto(f"{site.url}/tests?q={name}")
    page.locator("#found a").click()
    expect(page.locator(".strip .passed")).to_have_count(2)
