"""How CTest's properties set a test's environment and decide its outcome."""

import re
from collections.abc import Callable, Iterable, Mapping

from testrack.core.ctest.expressions import as_ctest_reads, finds
from testrack.core.ctest.listing import ROOT, CTest
from testrack.core.outcomes import Outcome

_SEPARATORS = {"string": "", "path_list": ":", "cmake_list": ";"}


def outcome_of(test: CTest, status: int, output: bytes, root: str) -> tuple[Outcome, str]:
    """For a program that exited by itself. The text says why it did not simply pass.

    `root` is the suite's working directory on the device.
    """
    text, quoted_root = as_ctest_reads(output), re.escape(root)

    def first(expressions: Iterable[str]) -> str | None:
        return next((each for each in expressions if finds(each.replace(ROOT, quoted_root), text)), None)

    if status == test.skip_status:
        return Outcome.SKIPPED, f"Exit status {status}, which is its SKIP_RETURN_CODE."
    if (found := first(test.skip_expressions)) is not None:
        return Outcome.SKIPPED, f"The output matches its SKIP_REGULAR_EXPRESSION: {found}"
    fault = f"Exit status {status}." if status and not test.pass_expressions else ""
    if test.pass_expressions and first(test.pass_expressions) is None:
        fault = f"The output does not match its PASS_REGULAR_EXPRESSION: {';'.join(test.pass_expressions)}"
    if (found := first(test.fail_expressions)) is not None:
        fault = f"The output matches its FAIL_REGULAR_EXPRESSION: {found}"
    if test.will_fail:
        return (Outcome.PASSED, "") if fault else (Outcome.FAILED, "It has WILL_FAIL, and did not fail.")
    return (Outcome.FAILED if fault else Outcome.PASSED), fault


def environment_of(
    test: CTest, given: Mapping[str, str], inherited: Callable[[str], str | None]
) -> dict[str, str | None]:
    """What the test changes, on top of `given`. None unsets. `inherited` asks the device."""
    base: dict[str, str | None] = dict(given)
    for entry in test.environment:
        name, is_set, value = entry.partition("=")
        base[name] = value if is_set else None
    changed = dict(base)
    for entry in test.modifications:
        name, _, change = entry.partition("=")
        operation, _, value = change.partition(":")
        kind, _, end = operation.rpartition("_")
        if operation == "reset":
            changed.pop(name, None)
            changed |= {name: base[name]} if name in base else {}
        elif operation in ("set", "unset"):
            changed[name] = value if operation == "set" else None
        elif kind in _SEPARATORS and end in ("append", "prepend"):
            old = (changed[name] if name in changed else inherited(name)) or ""
            parts = [old, value] if end == "append" else [value, old]
            changed[name] = _SEPARATORS[kind].join(parts) if old else value
        else:
            raise ValueError(f"its ENVIRONMENT_MODIFICATION {entry} has no known operation")
    return changed
