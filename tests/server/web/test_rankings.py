"""The page Tests."""

from playwright.sync_api import expect

from testrack.messages.submission import Selection
from tests.server.web.played import SUITE, failing, passing


def found(site, page, text):
    page.goto(f"{site.url}/tests?q={text}")
    return page.locator("#found tr").evaluate_all("rows => rows.map(row => row.innerText.split(/\\s+/))")


def test_the_slowest_and_the_search_cover_the_job_after_partial_runs(site, played, page):
    played.job = {"suites": {"ops": SUITE, "unit": SUITE | {"each": None, "devices": {"driver": "lavapipe"}}}}
    played.play(passing("old", "quick", duration_s=9))
    played.play(passing("old", duration_s=5), selections=[Selection(suite="unit")])
    played.play(passing("old", duration_s=7), selections=[Selection(suite="ops")], device="swiftshader")
    played.play(passing("old", "new", duration_s=99), selections=[Selection(suite="ops", tests=["new"])])
    played.play(passing("odd", duration_s=99), experiment=True)
    played.play(passing("proposed", duration_s=99), "c", pr=7)

    page.goto(f"{site.url}/tests")
    expect(page.locator("#slowest th")).to_have_text(["oldops", "oldops", "oldunit"])
    expect(page.locator("#slowest td")).to_contain_text(
        ["lavapipe", "9.0 s", "swiftshader", "7.0 s", "lavapipe", "5.0 s"]
    )
    assert found(site, page, "O") == [["old", "ops"], ["old", "unit"]]
    assert found(site, page, "new") == [["new", "ops"]]


def test_a_job_that_shrinks_has_only_what_is_left(site, played, page):
    many = [f"t{number}" for number in range(90)]
    played.job = {"suites": {"ops": SUITE, "dropped": SUITE}}
    before = [*failing("t_flake"), *passing("t_flake", *many, duration_s=9)]
    played.play(before)
    played.job = {"suites": {"ops": SUITE}}
    played.play(passing("t1", "t_new", "t_newer", duration_s=1), "b")
    played.job = {"suites": {"ops": SUITE, "dropped": SUITE}}
    played.play(before, "a")

    assert found(site, page, "t") == [["t1", "ops"], ["t_new", "ops"], ["t_newer", "ops"]]
    page.goto(f"{site.url}/tests")
    expect(page.locator("#slowest .end")).to_have_text(["1.0 s"] * 6)
    expect(page.locator("#flakiest tr")).to_have_count(0)


def test_a_flake_is_counted_where_it_ran_even_if_it_is_known(site, played, page):
    known = {"excused": "flaky", "untried": "flaky", "broken": "fail"}
    played.job["expectations"] = [
        {"test": test, "expect": how, "reason": "why"} for test, how in known.items()
    ]
    skips = passing("wild", *known, outcome="skipped")
    for number in range(5):
        attempts = [*failing("wild", "excused", "broken"), *passing("wild", "excused")]
        attempts += (passing if number else failing)("untried")
        played.play(attempts, on={"swiftshader": skips})
    page.goto(f"{site.url}/tests")
    expect(page.locator("#flakiest a")).to_have_text(["excused", "wild", "untried"])
    expect(page.locator("#flakiest .end")).to_have_text(
        ["known flaky in 5 of 5 results", "flaky in 5 of 5 results", "known flaky in 1 of 5 results"]
    )
    expect(page.locator("#flakiest td.faint")).to_contain_text(["lavapipe"] * 3)
