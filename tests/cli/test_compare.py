import json
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from typer import Exit

from testrack.cli.commands import compare as command
from testrack.core.errors import InputError
from testrack.messages.runs import Problem
from testrack.reports.results_file import ResultsFile
from tests.reports.samples import LAVAPIPE, report, result
from tests.server.store.dump_format import FORMATS

RELEASED = FORMATS / "0001.json"


@pytest.fixture
def compare(tmp_path, capsys, monkeypatch):
    """Takes arguments, or lists of results. Gives the exit status, and the lines without their padding."""
    monkeypatch.chdir(tmp_path)

    def compare(*sides, every_row=False, **fields):
        names = [side if isinstance(side, str) else f"{place}.json" for place, side in enumerate(sides)]
        for name, side in zip(names, sides, strict=True):
            if side is not name:
                (tmp_path / name).write_text(
                    ResultsFile(**dict(report(side, **fields)), results=side).model_dump_json()
                )
        with pytest.raises(Exit) as end:
            command.compare(*names, every_row=every_row)
        return end.value.exit_code, [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    return compare


def rows(lines, title):
    start = next(place for place, line in enumerate(lines) if line.startswith(title))
    return lines[start + 2 : lines.index("", start)]


def test_outcomes_are_compared_on_the_same_gpu_through_a_driver_update(compare):
    updated = LAVAPIPE | {"gpu": "llvmpipe (LLVM 19.1.7, 256 bits)", "driver_version": "25.0"}
    first = [result(1), result(1, **LAVAPIPE), result(2, "new"), result(3), result(4), result(6, **LAVAPIPE)]
    second = [
        *(result(1), result(1, "new", outcome="timeout", message="Too\nslow.", **updated)),
        *(result(2), result(3, outcome="skipped"), result(5, "flaky"), result(6, "new")),
    ]
    status, lines = compare(first, second)
    assert status == 1
    assert rows(lines, "Newly failing") == ["engine: Ops.case_1 lavapipe passed timed out Too slow."]
    assert rows(lines, "Newly passing") == ["engine: Ops.case_2 swiftshader failed passed"]
    assert rows(lines, "Otherwise changed") == ["engine: Ops.case_3 swiftshader passed skipped"]
    assert rows(lines, "Only in the first") == ["engine: Ops.case_4 swiftshader passed"]
    assert rows(lines, "Only in the second") == ["engine: Ops.case_5 swiftshader failed (flaky)"]
    assert rows(lines, "On different") == ["engine: Ops.case_6 passed on lavapipe failed on swiftshader"]
    assert lines[-1].endswith("1 on different GPUs, 1 with the same outcome")


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        (result(1), result(1, "known"), 1),
        (result(1), result(1, "new", outcome="not_run"), 1),
        (result(1), result(1, "infra", outcome="not_run"), 0),
        (result(1, outcome="skipped"), result(1, "new"), 0),
        (result(1, "new"), result(1, "new"), 0),
        (result(1), result(2, "new"), 0),
    ],
)
def test_only_a_pass_that_became_a_failure_exits_1(compare, before, after, status):
    assert compare([before], [after])[0] == status


def test_one_gpu_is_compared_with_another_only_if_each_side_has_one(compare):
    status, lines = compare([result(1)], [result(1, "new", **LAVAPIPE)])
    assert status == 1
    assert any(
        "(swiftshader) is compared with llvmpipe (LLVM, 256 bits) (lavapipe)" in line for line in lines
    )
    status, lines = compare([result(1), result(1, gpu="Other")], [result(1, "new", **LAVAPIPE)])
    assert (status, lines[-1]) == (0, "Nothing could be compared: 1 on different GPUs")


def test_a_like_device_that_already_failed_hides_no_new_failure(compare):
    first = [result(1, "new", group="a"), result(1, group="b")]
    status, lines = compare(first, [result(1, "new", group="a"), result(1, "new", group="b")])
    assert (status, rows(lines, "Newly failing")) == (1, ["engine: Ops.case_1 [b] passed failed"])
    assert compare([result(1)], first)[0] == 1


def test_a_command_with_cases_counts_only_with_a_fault_of_its_own(compare):
    def table(verdict=None):
        plain = result(1, verdict)
        return plain.model_copy(
            update={"attempts": (plain.attempts[0].model_copy(update={"sums_up": True}),)}
        )

    assert compare([table(), result(2)], [table("new"), result(2, "new")])[1][-1] == "1 newly failing"
    assert compare([table(), result(2)], [result(1, "new")])[1][-1] == "1 newly failing, 1 only in the first"


def test_ratios_are_better_or_worse_only_by_a_declared_direction(compare):
    old = {"ms": 1234, "rate": 10, "steady": 100, "count": 1, "leaks": 0, "gone": 5}
    new = {"ms": 12340, "rate": 20, "steady": 101, "count": 3, "leaks": 2}
    declared = {name: {"better": "lower"} for name in ("ms", "steady", "leaks")} | {
        "rate": {"better": "higher"}
    }
    status, lines = compare([result(1, metrics=old)], [result(1, metrics=new)], metrics={"engine": declared})
    assert status == 0
    assert [row.removeprefix("engine: Ops.case_1 ") for row in rows(lines, "Metrics")] == [
        *("leaks 0 2 worse", "ms 1,234 12,340 10.000 worse", "count 1 3 3.000", "rate 10 20 2.000 better"),
        *("steady 100 101 1.010", "gone 5"),
    ]


def test_a_failed_build_explains_why_nothing_is_compared(compare):
    status, lines = compare(str(RELEASED), [], problems=[Problem(blame="build", message="it does not\nlink")])
    assert (status, lines[-1]) == (0, "Nothing could be compared: 3 only in the first")
    assert "it does not link" in lines


def test_long_tables_are_counted_or_shown_whole(compare):
    sides = [[result(n, verdict) for n in range(120)] for verdict in (None, "new")]
    assert rows(compare(*sides)[1], "Newly")[29:] == ["engine: Ops.case_29 passed failed", "and 90 more"]
    assert len(rows(compare(*sides, every_row=True)[1], "Newly")) == 120


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_released_format_is_read_whatever_an_editor_did(compare, tmp_path, encoding):
    (tmp_path / "12").mkdir()
    (tmp_path / "12/results.json").write_text(RELEASED.read_text(), encoding, newline="\r\n")
    status, lines = compare(str(RELEASED), "12")
    assert (status, lines[-1]) == (0, "3 with the same outcome")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is not the results.json of a run"),
        (RELEASED.read_bytes()[:-100], "Invalid JSON"),
        (b"\xff\xfe\x00", "is not the results.json"),
        (b'{"tests": []}', "id: Field required"),
        (
            json.dumps(json.loads(RELEASED.read_text()) | {"format": 2}).encode(),
            "this release .* cannot read",
        ),
    ],
    ids=range(5),
)
def test_another_file_is_refused(compare, tmp_path, content, words):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=words):
        compare(str(RELEASED), "file")


@pytest.mark.parametrize("name", ["", "absent", "0", "x" * 5000, "."], ids=range(5))
def test_a_name_of_no_results_is_refused(compare, name):
    with pytest.raises(InputError, match=r"neither a results folder|results\.json cannot be read"):
        compare(name, str(RELEASED))


def test_a_run_that_has_not_ended_is_refused(compare, monkeypatch):
    farm = SimpleNamespace(report=lambda _: report(status="running"))
    monkeypatch.setattr(command, "for_reading", lambda _: nullcontext(farm))
    with pytest.raises(InputError, match="run 7 is running"):
        compare("7", str(RELEASED))
