import pytest
from markdown_it import MarkdownIt

from testrack.messages.runs import Problem
from testrack.messages.sections import Section
from testrack.reports.findings import Findings
from testrack.reports.markdown import render
from tests.reports.samples import HOSTILE, report, result


def rendered(results, fields=None, **options):
    return render(report(results, **fields or {}), Findings(results), **options)


def as_html(text):
    return MarkdownIt("commonmark").enable("table").render(text)


def test_a_reviewer_reads_the_verdict_then_whose_fault_then_the_plan():
    verdicts = ("infra", "flaky", "known", "broken_on_base", "new")
    fields = {
        "problems": [Problem(blame="notice", message="expired"), Problem(blame="suite", message="absent")],
        "sections": [Section.of("Speed", ["1.1 times"])],
    }
    text = rendered([result(n, each) for n, each in enumerate(verdicts)], fields, link="http://farm/runs/7")
    assert [line.lstrip("# ") for line in text.splitlines() if line.startswith("#")] == [
        "❌ `engine`: failed",
        *("New failures (1)", "Broken on base (1)", "Known failures (1)", "Flaky (1)"),
        *("Infrastructure and not run (1)", "Errors outside tests", "Speed", "Notices", "Test plan"),
    ]
    assert '<a href="http://farm/runs/7">run 7</a>' in as_html(text)


def test_a_tests_text_stays_text():
    text = f"{HOSTILE}\n```\n# big\n[a](b) *c* `"
    results = [result(1, "new", test=text, message=text, note=f"# {text}", device=text)]
    [row] = report(results).plan
    fields = {"plan": [row.model_copy(update={"gpu": text})], "sections": [Section.of(text, [text])]}
    html = as_html(rendered(results, fields))
    assert not [tag for tag in ("<img", "<h1", "<a ", "<em") if tag in html]
    assert "<td>1 failed</td>" in html
    outside_code = "".join(part.partition("<code")[0] for part in html.split("</code>"))
    assert "octocat" in outside_code
    assert "@octocat" not in outside_code


@pytest.mark.parametrize("limit", [2000, 10_000, 65_000])
def test_a_flood_of_failures_stays_within_the_limit_and_hides_no_other_part(limit):
    results = [result(n, "new", message=f"{n} {'x' * 5000}") for n in range(300)] + [result(0, "flaky")]
    text = rendered(results, limit_chars=limit)
    assert len(text) <= limit
    assert "More is left out" in text
    for heading in ("New failures (300)", "Flaky (1)", "Test plan"):
        assert f"<h3>{heading}</h3>" in as_html(text)
