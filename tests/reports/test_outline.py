"""What the terminal, Markdown and pages all make of one report."""

import io
import re
from html import unescape

import pytest
from junitparser import JUnitXml, Properties
from markdown_it import MarkdownIt
from rich.console import Console

from testrack.messages.sections import Phrase, Section
from testrack.reports import html, markdown, wording
from testrack.reports.console import print_summary
from testrack.reports.findings import Findings
from testrack.reports.grid import Grid
from testrack.reports.junit import JUnit
from tests.reports.samples import HOSTILE, LAVAPIPE, report, result

LINKED = Section.of(
    "Fixed",
    [[Phrase(text="Ops.add", run=5, result=9), " passes since ", Phrase(text="c0ffee", commit="c0ffee12")]],
    run=6,
)


def terminal(run, results=()):
    console = Console(file=io.StringIO())
    print_summary(run, Findings(results), None, console)
    return console.file.getvalue()


def comment(run, results=(), **options):
    return MarkdownIt("commonmark").enable("table").render(markdown.render(run, Findings(results), **options))


def page(run, results=()):
    return "".join(html.standalone(run, Findings(results), Grid(), lambda _: b"")).partition("<main>")[2]


def words(text):
    text = re.sub(r"</?(td|th|br|li)\b[^>]*>", " ", text)
    return " ".join(unescape(re.sub(r"<[^>]*>", "", text)).replace("\u2060", "").split())


@pytest.fixture(params=[terminal, comment, page])
def shown(request):
    return lambda results=(), **fields: words(request.param(report(results, **fields), results))


def test_sentences_tables_and_an_older_releases_lines_all_show(shown):
    table = Section.of("Steps", [("copy", "1.5"), ("fill", "12")], columns=("Name", "Ratio"), more=3)
    text = shown(sections=[LINKED, table, Section(title="Old", lines=("as it was",))])
    assert "fixed ops.add passes since c0ffee steps name ratio copy 1.5 fill 12 and 3 more" in text.lower()
    assert "Old as it was" in text


def test_phrases_are_links_only_where_the_farm_can_be_reached():
    run = report(sections=[LINKED])
    links = re.findall('href="https://ci/rack([^"]*)"', comment(run, link="https://ci/rack/runs/7"))
    assert links == ["/runs/7", "/runs/6", "/runs/5/results/9", "/?commit=c0ffee12"]
    assert "href" not in comment(run) + page(run)


def test_phrases_make_no_markup_alone_or_together():
    halves = ["look!", Phrase(text=f"]({HOSTILE})", commit="> x"), " http:", "//a.example"]
    sections = [Section.of("A", [halves]), Section.of("B", [halves], columns=[HOSTILE] * 4)]
    text = comment(report(sections=sections), link="http://farm/runs/7")
    assert re.findall('href="([^"]*)"', text)[1:] == ["http://farm/?commit=%3E%20x"] * 2
    assert "<img" not in text + page(report(sections=sections))
    assert "http://a.example" not in text


@pytest.mark.parametrize("medium", [terminal, page, comment, lambda run: comment(run, limit_chars=900)])
def test_more_counts_all_that_is_not_shown(medium):
    section = Section.of("Newly failing", [f"Ops.n{number}" for number in range(150)], more=70)
    text = medium(report(sections=[section]))
    assert text.count("Ops.n") + int(re.search(r"nd (\d+) more", text)[1]) == 220


def test_markdown_counts_the_failures_that_do_not_fit():
    results = [result(n, "new", message=f"{n // 2} {'x' * 1000}") for n in range(200)]
    text = markdown.render(report(results), Findings(results), limit_chars=10_000)
    assert f"And {200 - 2 * text.count('1 more with the same cause')} more, with other causes" in text


def test_metrics_stand_side_by_side_for_the_gpus(shown):
    updated = LAVAPIPE | {"gpu": "llvmpipe (LLVM 19.1.7, 256 bits)"}
    results = [
        result(1, test="Copy/512", metrics={"real_time": 12340.2}),
        result(2, test="Copy/512", metrics={"real_time": 0.00002}, **LAVAPIPE),
        result(3, "new", test="Copy/64", metrics={"real_time": 7}),
        result(4, test="Copy/64", metrics={"real_time": 3}, **LAVAPIPE),
        result(5, test="Copy/64", metrics={"real_time": 2.5}, **updated),
    ]
    text = shown(results, metrics={"engine": {"real_time": {"better": "lower", "unit": "µs"}}})
    assert re.search(
        r"Metrics Test Metric lavapipe.*llvmpipe \(LLVM, 256 bits\).*SwiftShader Device eng", text
    )
    rows = "engine: Copy/64 real_time (µs) 2.5 to 3 7 (failed) engine: Copy/512 real_time (µs) 0.00002 12,340"
    assert rows in text


@pytest.mark.parametrize("gpus", [1, 10])
def test_thousands_of_metrics_are_counted(shown, gpus):
    results = [
        result(n, test=f"T{n // gpus}", gpu=f"G{n % gpus}", metrics={f"m{m}_ms": m for m in range(30)})
        for n in range(100)
    ]
    text = shown(results)
    assert text.count("_ms") + int(re.search(r"nd ([\d,]+) more", text)[1].replace(",", "")) == 3000
    assert 20 <= text.count("_ms") <= 500


def test_junit_has_metrics_as_properties():
    command = result(2, test="table", metrics={"total": 3})
    summing = command.attempts[0].model_copy(update={"sums_up": True})
    results = [
        result(1, "new", metrics={"real_time": 12340.25, HOSTILE: 0}),
        command.model_copy(update={"attempts": (summing,)}),
    ]
    junit, file = JUnit(report(results), io.BytesIO()), io.BytesIO()
    for each in results:
        junit.add(each)
    junit.finish(file)
    [suite] = JUnitXml.fromstring(file.getvalue())
    [case] = suite
    found = {each.name: each.value for each in (*case.child(Properties), *suite.properties())}
    assert found == {"real_time": "12340.25", wording.plain(HOSTILE): "0", "table: total": "3"}


def test_numbers_are_readable():
    values = (0, -1234.5678, 999.96, 12.3456, 0.000123456, 2.5e9, 100, 1e-9, 1e20)
    texts = ["0", "-1,235", "1,000", "12.35", "0.0001235", "2,500,000,000", "100", "1e-09", "1e+20"]
    assert list(map(wording.number, values)) == texts
