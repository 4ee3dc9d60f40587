import io
import shlex
from pathlib import Path

from rich.console import Console

from testrack.core.vulkan.coverage import Coverage
from testrack.messages.runs import BuildReport, Problem
from testrack.messages.sections import Section
from testrack.reports.console import print_summary
from testrack.reports.findings import Findings
from testrack.reports.progress import Progress
from tests.reports.samples import HOSTILE, report, result


def screen(**options):
    return Console(file=io.StringIO(), width=60, **{"force_terminal": False} | options)


def summary(results, **fields):
    console = screen()
    print_summary(report(results, **fields), Findings(results), Path("out"), console)
    return console.file.getvalue()


def test_500_failures_with_one_cause_read_as_one():
    text = summary([result(number, "new", message="device lost") for number in range(500)])
    assert text.count("device lost") == 1
    assert "499 more with the same cause" in text
    assert len(text.splitlines()) < 30


def test_a_farm_that_gave_up_is_not_said_to_have_recovered():
    incident, end = Problem(blame="incident", message="a cable"), Problem(blame="farm", message="given up")
    assert "recovered from this: a cable" in summary([], problems=[incident])
    assert "met this fault: a cable" in summary([], problems=[incident, end])


def test_failures_with_many_causes_are_all_counted():
    text = summary([result(number, "new", message=f"got {number}") for number in range(500)])
    assert "and 480 more, with other causes" in text


def test_failures_lead_and_the_verdict_ends():
    text = summary(
        [
            result(1, outcome="skipped", message="needs Int8"),
            result(2, "new", note="Failed twice.", log_range=(0, 1)),
        ],
        problems=[Problem(blame="notice", message="it expired"), Problem(blame="suite", message="no match")],
        sections=[Section.of("On the base", ["it passes there"])],
        shaders=Coverage(unrunnable=["int8.spv"]),
        builds=[BuildReport(name="android", state="skipped", message="no NDK")],
        bytes_pushed=2500,
    )
    expected = (
        *("Ops.case_2", "Failed twice.", "out/logs/engine/case-2.1.log", "no match", "it passes there"),
        *(
            "it expired",
            "1 x needs Int8",
            "swiftshader 5.0",
            "int8.spv",
            "android: skipped (no NDK)",
            "2.5 kB",
        ),
    )
    assert sorted(expected, key=text.index) == list(expected)
    assert text.endswith("\nFAILED: 1 failed, 1 skipped; 1 error outside tests\n")


def test_the_rerun_command_survives_a_shell_and_names_the_test_that_can_be_run():
    name = 'Ops/<|x|> "$HOME" it\'s'
    text = summary([result(1, "new", test="row 3", case_of=name)])
    command = next(line for line in text.splitlines() if "rerun:" in line).partition("rerun:")[2]
    assert shlex.split(command)[:3] == ["testrack", "run", "my job.yaml"]
    assert shlex.split(command)[-4:] == ["--suite", "engine", "--test", name]


def test_a_tests_text_is_neither_markup_nor_a_command_to_the_terminal_or_the_ci():
    text = summary([result(1, "new", test=HOSTILE, message=f"{HOSTILE}\r::error::forged\n::error::forged")])
    assert "[bold]" in text
    assert not set(text) & set("\x1b\x07\x00\r")
    assert not any(line.lstrip().startswith("::") for line in text.splitlines())


def test_a_ci_log_gets_each_piece_of_news_once():
    console = screen()
    failures = [result(number, "new", message="device lost") for number in range(100)]
    going = report(
        status="running", waiting="no free device", builds=[BuildReport(name="linux", state="cached")]
    )
    with Progress(console) as progress:
        progress.update(going, [result(0, "known")])
        progress.update(going, failures)
    assert console.file.getvalue().splitlines() == [
        "build linux: cached",
        "waiting: no free device",
        *(f"engine: Ops.case_{number} failed on swiftshader-1 (swiftshader)" for number in range(3)),
    ]


def test_a_terminal_gets_a_live_count_and_its_cursor_back():
    console = screen(force_terminal=True, force_interactive=True, _environ={"TERM": "xterm"})
    with Progress(console) as progress:
        progress.update(report([result(1)], status="running", listed=8))
    assert "1 of 8 tests: 1 passed" in console.file.getvalue()
    assert "\x1b[?25h" in console.file.getvalue()
