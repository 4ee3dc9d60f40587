"""Pages that change while they are read."""

import re

import pytest
from playwright.sync_api import expect
from sqlalchemy import select

from testrack.agent.health.inventory import Inventory, Source
from testrack.agent.health.settings import DeviceSettings
from testrack.core.sources import GitSource
from testrack.core.wire.events import Attempt, Began, CheckedOut, Done, Listed, Output, Span
from testrack.messages.answers import BisectionAnswer, DivergenceAnswer, ProofAnswer
from testrack.messages.questions import Bisection
from testrack.messages.submission import Selection
from testrack.server.runs.leasing import leases
from testrack.server.store import roster, runs, tokens
from testrack.server.store.schema.runs import Run
from testrack.server.store.schema.work import Worker
from tests.agent.android import virtual_phone
from tests.browser import watched_page
from tests.end_to_end.desk import eventually
from tests.server.web.bench import Bench, device
from tests.server.web.history import MARKUP, add_run


@pytest.fixture
def visit(site, page):
    page.clock.install()
    return lambda path: page.goto(site.url + path)


def refresh(page):
    page.clock.fast_forward(2000)


def failure(test, message):
    return Attempt(test=test, outcome="failed", message=message)


def printed(first, last, by="phone"):
    return Output(log="".join(f"{by} | line {number}\n" for number in range(first, last + 1)).encode())


def timings(site, run_id):
    with site.store.read() as db:
        return runs.report(db, db.get_one(Run, run_id)).timings


def test_a_page_says_why_it_is_stale_until_it_is_fresh_again(site, page, visit):
    visit("/queue")
    warning = page.get_by_role("alert")
    outages = {
        "The server does not answer": lambda route: route.abort(),
        "The server answers with an error (502)": lambda route: route.fulfill(status=502),
    }
    for words, answer in outages.items():
        page.route("**/queue", answer)
        refresh(page)
        expect(warning).to_contain_text(f"{words}. This page shows how things stood on")
        expect(page).to_have_title("Stale: Queue · Testrack")
    page.unroute("**/queue")
    refresh(page)
    expect(warning).to_have_count(0)
    expect(page).to_have_title("Queue · Testrack")

    with page.expect_request("**/queue"):
        page.route("**/queue", lambda route: None)  # A server that is paused takes the request.
        refresh(page)
    page.clock.fast_forward(10_000)
    expect(warning).to_contain_text("The server does not answer")
    page.unroute_all()

    with site.store.write() as db:
        tokens.revoke(db, "admin")
    refresh(page)
    expect(warning).to_contain_text("your token was revoked")
    warning.get_by_role("link", name="Sign in").click()
    expect(page.locator("h1")).to_have_text("Sign in")


def test_a_log_keeps_its_scroll_when_a_commoner_cause_overtakes_it(site, page, visit):
    bench = Bench(site, device("phone"))
    run_id = bench.start("a", "b", "c", "d")
    bench.tell(run_id, failure("a", "x\n" * 300), failure("b", "y\n" * 300))
    visit(f"/runs/{run_id}")
    logs = page.locator("article.failure > pre")
    logs.evaluate_all("logs => logs.forEach((log) => log.scrollTo(0, 150))")
    second = logs.nth(1).inner_text()
    page.locator("article.failure h3 a").nth(1).focus()
    focused = page.evaluate("document.activeElement.href")

    bench.tell(run_id, failure("c", second + "\n"))
    refresh(page)
    expect(page.locator("article.failure").first).to_contain_text("2 with this cause")
    assert logs.first.inner_text() == second
    assert logs.evaluate_all("logs => logs.map((log) => log.scrollTop)") == [150, 150]
    assert page.evaluate("document.activeElement.href") == focused


def test_a_running_test_is_followed_unless_the_reader_scrolls_back_and_a_cancel_keeps_its_time(
    site, page, visit
):
    bench = Bench(site, device("phone"))
    run_id = bench.start("slow")
    bench.tell(run_id, Began(activity="test", started=-25), printed(1, 100), printed(0, 0, by="other"))
    visit(f"/runs/{run_id}")
    log = page.get_by_label("Output of phone")
    expect(page.locator("#now header")).to_contain_text("phone runs it")
    expect(log).to_have_text(re.compile(r"^line 1\s.*line 100$", re.DOTALL))
    bench.tell(run_id, printed(101, 150), Output(log=f"phone | {MARKUP}\n".encode()))
    refresh(page)
    expect(log).to_contain_text(MARKUP)
    assert log.evaluate("log => log.scrollHeight - log.scrollTop - log.clientHeight") < 2

    log.evaluate("log => log.scrollTo(0, 40)")
    bench.tell(run_id, printed(151, 400))
    with site.store.write() as db:
        db.get_one(Run, run_id).waiting = "a sign of the update"
    refresh(page)
    expect(page.locator(".verdict")).to_contain_text("a sign of the update")
    assert (log.evaluate("log => log.scrollTop"), log.inner_text().startswith("line 1\n")) == (40, True)
    log.evaluate("log => log.scrollTo(0, log.scrollHeight)")
    refresh(page)
    expect(log).to_have_text(re.compile(r"^line 201\s.*line 400$", re.DOTALL))

    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("h1")).to_contain_text("Cancelled")
    assert timings(site, run_id).test_s >= 25, "before the agent has heard of it"
    bench.tell(run_id, Span(activity="test", started=-26, ended=0), Done(release=True), idle=True)
    assert timings(site, run_id).test_s == 26
    page.get_by_role("link", name="Output").click()
    expect(page.locator("body")).to_contain_text("phone | line 400")


def test_a_batch_is_on_the_timeline_while_it_runs_and_after_its_agent_has_died(site):
    bench = Bench(site, device("phone"))
    run_id = bench.start("slow")
    bench.tell(run_id, Began(activity="test", started=-25), Span(activity="deploy", started=-2, ended=-1))
    assert site.get(f"/runs/{run_id}/timeline").text.count("<title>test it: ") == 1
    with site.store.write() as db:
        leases.expire(db, db.now + 1)
    assert site.get(f"/runs/{run_id}/timeline").text.count("<title>test it: ") == 1
    assert timings(site, run_id).test_s == pytest.approx(25)


def test_devices_update_around_a_reason_that_is_being_typed_and_two_admins_both_keep_theirs(
    site, page, visit
):
    bench = Bench(site, device("phone"))
    visit("/devices")
    reason, row = page.get_by_label("Why drain phone"), page.locator("#device-phone")
    reason.fill("new cab")
    bench.devices += (device("another"),)
    bench.sync()
    site.post("/devices/drain", "admin", data={"name": "phone", "reason": "x" * 300})
    refresh(page)
    expect(page.locator("tbody .badge")).to_have_text(["ready", "drained"])
    expect(reason).to_be_focused()
    page.keyboard.type("le\n")
    expect(row).to_contain_text(f"{'x' * 300}; new cable")
    for width in (1280, 800, 360):
        page.set_viewport_size({"width": width, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_only_gone_devices_and_workers_can_be_removed_and_they_stay_away(site, page, visit):
    bench = Bench(site, device("here"), device("lost"))
    bench.devices = (device("here"), device("lost", state="gone"))
    bench.sync()
    assert "is not gone" in site.post("/devices/remove", "admin", data={"name": "here"}).text
    assert "is online" in site.post("/workers/remove", "admin", data={"role": "agent", "name": "bench"}).text
    visit("/devices")
    page.get_by_role("button", name="Remove").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    bench.sync()
    assert "lost" not in site.get("/devices").text

    run_id = bench.start("slow")
    bench.sync(slots=0)
    visit("/queue")
    expect(page.locator(".badge")).to_have_text(["running", "stopping"])
    assert f"run {run_id} still holds" in site.post("/devices/remove", "admin", data={"name": "here"}).text
    with site.store.write() as db:
        leases.expire(db, db.now + 1)
    refresh(page)
    page.get_by_role("button", name="Remove").click()
    expect(page.locator("main")).to_contain_text("No agent or builder has connected")
    with site.store.read() as db:
        assert (roster.describe(db), db.scalars(select(Worker).filter_by(scope="")).all()) == ([], [])


def test_the_queue_names_the_run_that_is_in_the_way_and_its_priority(site, page, visit):
    bench = Bench(site, device("phone"))
    holder = bench.start("slow", priority=60)
    usual, old = bench.submit(priority=50), bench.submit(priority=20)
    visit("/queue")
    waits = page.locator("tbody td.wraps")
    held = f"run {holder} (priority 60) holds phone"
    expect(waits).to_have_text(["", held, f"{held} job #{usual} (priority 50) is first in line"])

    with site.store.write() as db:
        db.get_one(Run, old).served_at -= 3001
    bench.reconcile()
    refresh(page)
    aged, given_up = (
        "(priority 20, raised to 70 by waiting)",
        f"run {holder} (priority 60) is giving up phone",
    )
    expect(waits).to_have_text([given_up, "", f"{given_up} job #{old} {aged} is first in line"])
    bench.tell(holder, Done(), idle=True)
    bench.reconcile()
    refresh(page)
    expect(waits.last).to_contain_text(f"run {old} {aged} holds phone")


def test_the_queue_names_only_what_is_lacking_and_that_first(site, page, visit):
    bench = Bench(site, *(device(f"a{n}", f"linux-{n}") for n in range(8)), device("pixel", "android-arm64"))
    site.post("/devices/drain", "admin", data={"name": "pixel", "reason": "new cable"})
    bench.submit({"devices": {"platform": "android"}})
    bench.sync(role="builder", name="mill", slots=0)
    bench.submit(
        {"build": "it"},
        builds={"it": {"platform": "linux-x86_64", "command": ["true"], "outputs": ["t"], "required": True}},
    )
    bench.devices += (device("desk"),)
    bench.sync()
    bench.reconcile()
    visit("/queue")
    waits = page.locator("tbody td.wraps")
    drained = 'suite "it" has no device: pixel: it is drained: new cable'
    expect(waits).to_have_text([drained, 'build "it" waits for a builder: builder mill was told to stop'])
    expect(page.locator("tr", has_text="last heard").locator(".badge")).to_have_text(["online", "stopped"])

    site.post("/devices/release", "admin", data={"name": "pixel"})
    site.reconciler.redis_answers = False
    bench.reconcile()
    refresh(page)
    expect(page.get_by_role("alert")).to_contain_text("Redis does not answer")
    expect(waits.first).to_have_text("Redis does not answer, so no worker hears of new work")


def test_a_search_finds_a_passing_test_of_a_red_run_and_back_restores_the_filters(site, page, visit):
    with site.store.write() as db:
        add_run(db, [{"test": "Sum.bad", "outcome": "failed"}, {"test": "Sum.good", "outcome": "passed"}])
    visit("/runs/3")
    rows, show = page.locator(".grid tbody th"), page.get_by_label("Which tests")
    page.get_by_role("searchbox").fill("good")
    page.get_by_role("button", name="Filter").click()
    expect(rows).to_contain_text(["Sum.good"])
    page.go_back()
    expect(rows).to_contain_text(["Sum.bad"])
    expect(show).to_have_value("failing")
    expect(page.get_by_role("searchbox")).to_have_value("")


def test_runs_show_their_kind_and_their_answer(site, page, visit):
    with site.store.write() as db:
        commit = db.get_one(Run, 2).commit
        for answer in (
            BisectionAnswer(ending="found", first_bad=commit, candidates=(commit,)),
            BisectionAnswer(ending="does_not_fail_at_bad"),
            ProofAnswer(ending="passes_both_ways"),
            DivergenceAnswer(ending="found", dispatch=3, shader="conv.spv"),
        ):
            run = add_run(db, [])
            run.kind, run.answer = answer.kind, answer
        add_run(db, []).rerun_of = 2
        add_run(db, [])
    visit("/")
    tags = ["partial", "rerun of #2", "divergence", "proof", "bisection", "bisection"]
    expect(page.locator("tbody .tag")).to_have_text(tags)
    words = ["failed", "failed", "diverges", "not proven", "no answer", "found", "failed", "passed"]
    expect(page.locator("tbody .badge")).to_have_text(words)
    expect(page.locator("tbody tr").nth(2)).to_contain_text("at dispatch 3, conv.spv")
    page.get_by_role("link", name=commit[:10]).click()
    expect(page.locator("tbody th > :first-child")).to_have_text(["job #2"])
    visit("/runs/3")
    expect(page.locator("h1")).to_have_text("Found job #3")


def test_a_bar_of_the_timeline_leads_to_what_its_device_ran(page, visit):
    visit("/runs/2/timeline")
    link = page.locator(".lane", has_text="lavapipe-1").locator("a:has(.test)").first
    link.press("Enter")
    expect(page.locator(".pager")).to_contain_text("Only suite ops, what lavapipe-1 ran.")
    expect(page.locator(".grid tbody tr")).to_have_count(1)
    for query in ("device=other", "suite=other"):
        visit(f"/runs/2?show=all&{query}")
        expect(page.locator(".grid tbody tr")).to_have_count(0)


def test_cancelling_the_step_that_a_bisection_waits_for_cancels_the_bisection(site, page, visit):
    bench, builder = Bench(site, device("phone")), {"role": "builder", "name": "mill"}
    bench.sync(**builder)
    source = GitSource(url="https://git.invalid/engine.git", ref="main")
    selections = [Selection(suite="it", tests=["a"])]
    run_id = bench.submit(
        asked={"source": source, "selections": selections, "question": Bisection(good="b" * 40)}
    )
    bench.tell(run_id, CheckedOut(snapshot=bench.tree), Done(), idle=True, **builder)
    bench.reconcile()
    for events in ((), (Listed(tests=["a"]), Done()), (failure("a", "wrong"), Done())):
        bench.tell(run_id, *events, idle=True)
    bench.reconcile()
    site.post(f"/runs/{run_id + 1}/cancel", "admin")
    bench.reconcile()
    visit(f"/runs/{run_id}")
    expect(page.locator("h1")).to_contain_text("Cancelled")
    expect(page.locator("main")).to_contain_text(f"its child run {run_id + 1} was cancelled")


def test_back_in_report_html_gives_the_grid_that_its_filter_names(past, browser):
    with watched_page(browser, past.out.as_uri()) as page:
        page.goto((past.out / "report.html").as_uri())
        rows, show = page.locator(".grid tbody tr"), page.get_by_label("Which tests")
        page.get_by_role("searchbox").fill("op")
        expect(show).to_have_value("all")
        show.select_option("skipped")
        expect(rows).to_have_count(0)
        page.goto((past.out / "results.json").as_uri())
        page.go_back()
        expect(show).to_have_value("skipped")
        expect(page.get_by_role("searchbox")).to_have_value("op")
        expect(rows).to_have_count(0)


def test_devices_follows_a_phone_as_it_heats_runs_flat_and_is_unplugged(
    site, page, visit, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    bench, settings = Bench(site), DeviceSettings(check_every=0.05, reconnect_within=0.1)
    visit("/devices")

    def shows(state, reason, *words):
        def is_there():
            bench.devices = inventory.devices()
            return bench.devices[0].health.state == state and reason in bench.devices[0].health.reason

        eventually(is_there)
        bench.sync()
        refresh(page)
        for word in (reason, *words):
            expect(page.locator("#device-tern")).to_contain_text(word)
        expect(page.locator("#device-tern .badge")).to_have_text(state)

    with virtual_phone(tmp_path / "phone") as phone:
        source = Source(phone.rack.adb_port, {"tern": phone.link})
        with Inventory(source, settings, tmp_path / "profiles") as inventory:
            shows("ready", "", "Tern 8", "android-x86_64", "Adreno (TM) 740", "battery 80%")
            phone.set_thermal(skin_c=50)
            shows("waiting", "cooling", "50 °C")
            phone.set_thermal()
            phone.set_battery(percent=3)
            shows("waiting", "charging", "battery 3%")
    bench.devices = ()
    bench.sync()
    refresh(page)
    expect(page.locator("#device-tern")).to_contain_text("goneno longer attached")
    expect(page.locator("#device-tern")).to_contain_text("Tern 8")
