"""A report's sections on served pages."""

import re

from testrack.messages.runs import Status
from testrack.messages.sections import Phrase, Section
from testrack.server.store.schema.runs import Run
from testrack.server.web import runs
from tests.server.web.history import add_run


def test_the_nightly_page_links_its_rows_and_counts_all_that_it_leaves_out(site):
    rows = [[Phrase(text=f"n{n}", run=2, result=3), " at ", Phrase(text="c", commit="c1")] for n in range(50)]
    with site.store.write() as db:
        add_run(db, [], schedule="night").sections = (Section.of("Newly failing", rows, more=70),)
    text = site.get("/nightly").text
    assert '<li><a href="/runs/2/results/3">n9</a> at <a href="/?commit=c1">c</a></li>' in text
    assert (">n10<" in text, '<a href="/runs/3">and 110 more</a>' in text) == (False, True)
    assert ">and 70 more<" in site.get("/runs/3").text


def test_a_runs_page_has_its_metrics_and_says_what_it_did_not_read(site, monkeypatch):
    text = site.get("/runs/1").text
    assert len(set(re.findall(r'<a href="/runs/1/results/(\d)">2\.5</a>', text))) == 2
    monkeypatch.setattr(runs, "_MOST_MEASURED", 1)
    assert "Metrics, apart from those of 1 result" in site.get("/runs/1").text


def test_lists_say_why_a_run_of_passing_tests_is_red_and_what_a_night_waits_for(site):
    with site.store.write() as db:
        run = db.get_one(Run, 1)
        run.status, run.schedule = Status.FAILED, "nightly"
        for group in run.groups:
            group.counts = {group.kind_id: {"passed": 1}}
    assert site.get("/").text.count("it has an error outside tests") == 1
    with site.store.write() as db:
        db.get_one(Run, 1).waiting = "timing by turns"
    assert "timing by turns" in site.get("/nightly").text
