import json
import subprocess
import sys

import pytest
from junitparser import JUnitXml
from playwright.sync_api import expect

from testrack.core.errors import InputError, TestrackError
from testrack.core.home import OUTPUT_MARKER
from testrack.core.vulkan.use import GpuUse
from testrack.messages.runs import BuildReport, Problem
from testrack.messages.sections import Section
from testrack.reports.folder import check_folder, write_folder
from tests.browser import chromium, watched_page
from tests.reports.samples import HOSTILE, report, result

DIGEST = "a" * 64


@pytest.fixture
def out(tmp_path):
    return tmp_path / "my results"


@pytest.fixture
def write(tmp_path, out):
    (tmp_path / "run.log").write_bytes(b"build\xff<b>test</b>")
    (tmp_path / DIGEST).write_bytes(b"logits")

    def write(results, **fields):
        write_folder(out, report(results, **fields), iter(results), tmp_path / "run.log", tmp_path.joinpath)

    return write


def kinds(out):
    cases = [case for suite in JUnitXml.fromfile(str(out / "junit.xml")) for case in suite]
    return [type(case.result[0]).__name__ if case.result else "pass" for case in cases]


def test_the_folder_has_the_results_with_their_raw_logs_and_pulled_files(write, out):
    write(
        [result(1, "new", log_range=(5, 12), files={"out/logits.npy": DIGEST}), result(2)],
        builds=[BuildReport(name="linux", state="built", log_range=(0, 5))],
        problems=[Problem(blame="suite", message="crashed at exit", log_range=(9, 4))],
    )
    written = json.loads((out / "results.json").read_text())
    assert (written["format"], written["status"], written["errors"]) == (1, "failed", ["crashed at exit"])
    logs = [(out / each["attempts"][0]["log"]).read_bytes() for each in written["results"]]
    assert logs == [b"\xff<b>test</b>", b""]
    assert (out / "files/engine/case-1.1/out/logits.npy").read_bytes() == b"logits"
    assert [(out / "logs" / name).read_text() for name in ("build-linux.log", "problem-1.log")] == [
        "build",
        "test",
    ]
    assert (out / OUTPUT_MARKER).exists()


def test_junit_is_valid_whatever_the_text_and_only_unexcused_failures_are_red(write, out):
    verdicts = ("new", "flaky", "infra", "known", "broken_on_base", None)
    write([result(n, each, test=HOSTILE, message=HOSTILE, group=HOSTILE) for n, each in enumerate(verdicts)])
    assert kinds(out) == ["Failure", "Failure", "Error", "Skipped", "Skipped", "pass"]
    assert 'tests="6" failures="2" errors="1" skipped="2"' in (out / "junit.xml").read_text()


def test_a_red_run_is_never_a_green_junit_file(write, out):
    write([result(1)], problems=[Problem(blame="build", message=HOSTILE)])
    assert kinds(out) == ["pass", "Error"]
    write([], status="cancelled")
    assert kinds(out) == ["Error"]
    write([result(1)], status="passed", problems=[Problem(blame="notice", message="expired")])
    assert kinds(out) == ["pass"]


def test_an_earlier_runs_files_go_and_the_users_stay(write, out):
    out.mkdir()
    (out / "notes.txt").write_text("mine")
    write([result(1, files={"a": DIGEST})])
    write([result(2)])
    assert [path.name for path in out.rglob("*.log")] == ["case-2.1.log"]
    assert not (out / "files").exists()
    assert (out / "notes.txt").read_text() == "mine"
    assert not (out / OUTPUT_MARKER).exists()


@pytest.mark.parametrize("name", ["logs/mine.log", "files/mine", "summary.md"])
def test_what_testrack_did_not_write_is_never_replaced(write, out, name):
    (out / name).parent.mkdir(parents=True)
    (out / name).write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        write([result(1)])
    assert (out / name).read_text() == "mine"


def test_a_place_under_a_file_is_refused_and_a_new_one_is_not_made_yet(tmp_path):
    check_folder(tmp_path / "a/b")
    assert not (tmp_path / "a").exists()
    (tmp_path / "a").touch()
    with pytest.raises(InputError, match="is not a folder"):
        check_folder(tmp_path / "a/b")


def test_a_pulled_file_cannot_leave_the_folder(write, tmp_path):
    with pytest.raises(TestrackError, match="outside the results folder"):
        write([result(1, files={"../../../../escaped": DIGEST})])
    assert not (tmp_path / "escaped").exists()


def test_reports_need_no_server_library():
    modules = ", ".join(f"testrack.reports.{name}" for name in ("folder", "console", "progress"))
    script = (
        f"import sys, {modules}; print([name for name in ('sqlalchemy', 'fastapi') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_report_html_stands_alone_and_pages_50000_tests(write, out):
    markup = "</script></tr><img src=x onerror=alert(1)>"
    passed = result(0, attempts=())
    results = [passed.model_copy(update={"test": f"Ops.n{number:05}"}) for number in range(50_000)]
    use = GpuUse(seen="work", shader_counts={markup: 7})
    results.append(result(1, "new", test=markup, message=markup, log_range=(5, 12), gpu_use=use))
    write(
        results,
        sections=[Section.of("On the base", [markup])],
        unused_shaders=["pad.spv"],
        problems=[Problem(blame="notice", message="nothing ran on the GPU", qualifies_verdict=True)],
    )
    with chromium() as browser, watched_page(browser, out.as_uri()) as page:
        page.goto((out / "report.html").as_uri())
        rows = page.locator(".grid tbody th")
        expect(page.locator("h1")).to_have_text("Failed engine #7")
        expect(page.locator("h2:text('On the base') + ul")).to_have_text(markup)
        expect(rows).to_contain_text([markup])
        expect(page.locator(".verdict .notice")).to_have_text("nothing ran on the GPU")
        expect(page.locator("#unused-shaders .name")).to_have_text("pad.spv")
        expect(page.locator(".coverage td")).to_contain_text([markup, f"1 test, 7 times {markup}"])
        assert page.locator("img, b").count() == 0
        page.get_by_label("Which tests").select_option("all")
        page.get_by_role("button", name="Next").click()
        expect(page.locator("output")).to_have_text("101–200 of 50,001")
        page.get_by_role("searchbox").fill("N4999")
        expect(rows).to_have_count(10)
        page.get_by_role("searchbox").fill("<img")
        expect(rows).to_have_count(1)
        assert (
            page.locator(".grid td a").evaluate("link => link.href")
            == (out / "logs/engine/case-1.1.log").as_uri()
        )
