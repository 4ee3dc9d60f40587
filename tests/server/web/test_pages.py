import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

from testrack.core.devices import Health
from testrack.core.vulkan.coverage import coverage
from testrack.core.vulkan.spirv import Needs
from testrack.core.vulkan.use import GpuUse
from testrack.messages.sections import Section
from testrack.server.store.schema.runs import Run, Span
from tests.server.web.history import MARKUP, add_devices, add_run


def test_a_link_to_a_run_leads_through_signing_in_to_its_failure_and_the_last_pass(site, page):
    page.context.clear_cookies()
    page.goto(f"{site.url}/runs/2")
    page.get_by_label("Token").fill(site.tokens["read"])
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("h1")).to_have_text("Failed job #2")
    expect(page.locator(".failure")).to_contain_text(["2 with this cause"])
    expect(page.locator(".failure code")).to_contain_text("--suite ops --test ops")
    expect(page.locator(".grid thead th")).to_contain_text(["Test", "lavapipe", "swiftshader"])
    page.locator(".grid td a").first.click()
    expect(page.locator("article pre").first).to_contain_text(MARKUP)
    page.get_by_role("link", name="History").click()
    expect(page.locator(".figures > :first-child")).to_contain_text(["run 1, main", "run 1, main"])
    page.get_by_role("button", name="Sign out").click()
    page.goto(site.url)
    expect(page.locator("h1")).to_have_text("Sign in")


def test_markup_stays_text_and_every_page_fits_a_phone(site, page):
    with site.store.write() as db:
        use = GpuUse(
            seen="work",
            reason=MARKUP,
            gpus=(MARKUP,),
            shader_counts={MARKUP: 7},
            unsupported={MARKUP: "it needs Int8"},
            is_device_lost=True,
        )
        flake = [
            {"test": MARKUP * 4, "outcome": outcome, "message": MARKUP, "gpu_use": use}
            for outcome in ("failed", "passed")
        ]
        add_run(db, flake, schedule=MARKUP).sections = (Section.of("Newly failing", (MARKUP,)),)
        db.get_one(Run, 3).coverage = coverage({MARKUP: Needs()}, {"pixel": None})
        db.get_one(Run, 3).unused_shaders = (f"idle {MARKUP}",)
        db.get_one(Run, 3).is_whole = True
        add_devices(db, {MARKUP: Health(state="quarantined", reason=MARKUP)})
    page.set_viewport_size({"width": 360, "height": 740})

    def check():
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("img, b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360, page.url

    for path in (
        "/",
        "/runs/2",
        "/runs/3",
        "/runs/3/results/5",
        "/nightly",
        "/shaders",
        "/devices",
        "/tests",
    ):
        page.goto(site.url + path)
        check()
    expect(page.locator(".flaky")).to_have_text("flaky in 1 of 1 result")
    page.locator("a.name").first.click()
    expect(page.locator(".strip .flaky")).to_have_count(1)
    check()
    page.goto(f"{site.url}/runs/3")
    expect(page.locator(".verdict")).to_contain_text("1 of 1 test did GPU work")
    page.get_by_role("link", name="Which tests ran each shader").click()
    expect(page.locator("#unused-shaders .name")).to_have_text(f"idle {MARKUP}")
    page.get_by_text("1 test, 7 times").click()
    page.get_by_role("link", name=MARKUP * 4).click()
    expect(page.locator("#gpu-use > :is(p, ul)")).to_have_text(
        [
            f"It submitted work, and some may have been missed: {MARKUP}. Its device was lost.",
            f"{MARKUP} 7 times unsupported it needs Int8",
        ]
    )


def test_runs_are_filtered_by_job_branch_commit_pull_request_and_status(site, page):
    with site.store.write() as db:
        commit = add_run(db, [], parent=add_run(db, [], pr=41)).commit
    for query, ids in {
        "pr=%2341": [3],
        "branch=+<b>fix+": [2],
        f"commit={commit[:7].upper()}": [4, 3, 1],
        "commit=%25": [],
        "job=other": [],
        "job=job&pr=&status=": [3, 2, 1],
    }.items():
        assert re.findall(r">job #(\d+)<", site.get(f"/?{query}").text) == list(map(str, ids)), query
    page.goto(site.url)
    page.get_by_label("Status").select_option("passed")
    expect(page.locator("tbody th a")).to_have_text(["job #1"])


def test_a_rerun_shows_in_the_queue_and_its_page_follows_it_until_it_is_cancelled(site, page):
    assert "Rerun failures" not in site.get("/runs/2", "admin").text, "no worker could take it"
    with site.store.write() as db:
        add_devices(db, {})
    assert "Rerun failures" not in site.get("/runs/2", "read").text
    page.clock.install()
    page.goto(f"{site.url}/runs/2")
    page.get_by_role("button", name="Rerun failures").click()
    expect(page.locator("h1")).to_have_text("Queued job #3")
    page.get_by_role("searchbox").fill("half typed")
    with site.store.write() as db:
        db.get_one(Run, 3).waiting = "every device is charging"
    page.clock.fast_forward("00:02")
    expect(page.locator(".verdict")).to_contain_text("Waiting: every device is charging")
    expect(page.get_by_role("searchbox")).to_have_value("half typed")
    assert "every device is charging" in site.get("/queue").text
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("h1")).to_have_text("Cancelled job #3")


def test_a_form_on_another_port_cannot_use_the_cookie(site, page):
    class Forger(BaseHTTPRequestHandler):
        def do_GET(self):
            form = f'<form method="post" action="{site.url}/runs/2/rerun"><button>Go</button></form>'
            self.wfile.write(f"HTTP/1.0 200 OK\r\ncontent-type: text/html\r\n\r\n{form}".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Forger) as other:
        threading.Thread(target=other.serve_forever, args=[0.05], daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}")
        other.shutdown()
    page.get_by_role("button").click()
    expect(page.get_by_role("alert")).to_contain_text("came from another site")
    assert site.get("/runs/3").status_code == 404


def test_a_device_is_drained_with_a_reason_and_released(site, page):
    with site.store.write() as db:
        add_devices(db, {"usb/pixel 8": Health(state="ready", battery_percent=81)})
    page.goto(f"{site.url}/devices")
    page.get_by_placeholder("Reason").fill("new cable")
    page.get_by_role("button", name="Drain").click()
    expect(page.locator("tbody tr")).to_contain_text("drainednew cable")
    page.get_by_role("button", name="Release").click()
    expect(page.locator(".badge")).to_have_text("ready")
    expect(page.locator("tbody tr")).to_contain_text("battery 81%")


def test_a_large_run_reads_as_its_causes_and_its_grid_is_paged_and_searched(site, page):
    failure = {"outcome": "failed"}
    attempts = [{"test": f"Pass.n{number:03}", "outcome": "passed"} for number in range(150)]
    attempts += [failure | {"test": f"Lost.n{n:03}", "message": f"lost at 0x{n:012x}"} for n in range(120)]
    attempts += [
        failure | {"test": "Odd.100%_", "message": "wrong"},
        {"test": "Skip.one", "outcome": "skipped"},
    ]
    with site.store.write() as db:
        add_run(db, attempts)
    page.goto(f"{site.url}/runs/3")
    rows = page.locator(".grid tbody tr")
    expect(page.locator(".failure header")).to_contain_text(["120 with this cause", "Odd.100%_"])
    expect(rows).to_have_count(100)
    page.get_by_role("link", name="Next").click()
    expect(rows).to_have_count(21)
    page.get_by_text("119 more with the same cause").click()
    page.get_by_role("link", name="Show them all").click()
    page.get_by_role("link", name="Next").click()
    expect(rows).to_have_count(20)
    for query, count in {"q=pass.N14": 10, "q=%25_": 1, "show=skipped": 1, "q=absent": 0}.items():
        grid = site.get(f"/runs/3?{query}").raise_for_status().text.partition('<table class="grid">')[2]
        assert grid.count('<a class="count') == count, query


def test_a_command_that_only_repeats_its_cases_is_no_cause_of_its_own(site):
    case = {"test": "ops/add", "case_of": "ops", "outcome": "failed", "message": "wrong sum"}
    command = {"test": "ops", "sums_up": True, "outcome": "failed", "message": "Failed cases"}
    with site.store.write() as db:
        run_id = add_run(db, [case, command]).id
    text = site.get(f"/runs/{run_id}").text
    assert ("wrong sum" in text, "Failed cases" in text) == (True, False)


def test_the_timeline_has_a_lane_for_each_device_and_the_children_that_the_run_waited_for(site, page):
    with site.store.write() as db:
        run = db.get_one(Run, 1)
        for purpose, at in {"waited for": run.created_at, "afterwards": db.now}.items():
            child = add_run(db, [], parent=run)
            child.purpose, child.created_at = purpose, at
            db.add(Span(run_id=child.id, lane="lavapipe-1", activity="test", label="", started=at, ended=at))
    page.goto(f"{site.url}/runs/1/timeline")
    expect(page.locator(".lane .children")).to_have_text(["children waited for: 0 ms"])
    assert sorted(page.locator(".lane h3").all_inner_texts()) == ["Queue", "lavapipe-1", "swiftshader-1"]
    lane = page.locator(".lane", has_text="lavapipe-1")
    assert lane.locator(".deploy").first.bounding_box()["x"] < lane.locator(".test").last.bounding_box()["x"]
