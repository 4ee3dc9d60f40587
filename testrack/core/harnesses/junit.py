"""A JUnit file, read whole. What it holds beyond the known dialects is a failure, never a pass."""

import re
from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from testrack.core.errors import TestrackError
from testrack.core.harnesses.file_kinds import kind_of
from testrack.core.harnesses.junit_case import FAULTS, OUTPUT, attempt_of, counts_of, strays_in, words_of
from testrack.core.harnesses.output import CASE_LIMIT
from testrack.core.log import opening
from testrack.core.outcomes import Outcome
from testrack.core.wire.events import Attempt

JUNIT_LIMIT_BYTES = 32 << 20
OUTSIDE_CASES = "(outside cases)"
"""The name of the failed case that stands for whatever no case of the file accounts for."""

_DEPTH_LIMIT = 100
_SUITES = ("testsuites", "testsuite")
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_CPP_FILE = re.compile(r"\.(?:cc|cpp|cxx|cu|h|hpp|mm)$")
_OTHER_ROOTS = {
    **dict.fromkeys(("Catch", "Catch2TestRun"), "Catch2's own XML; run it with `--reporter junit`"),
    "doctest": "doctest's own XML; run it with `--reporters=junit`",
    "Site": "CTest's dashboard XML; run it with `--output-junit`",
    "html": "HTML, not JUnit XML",
}
_ENDS_EARLY = (
    expat.errors.XML_ERROR_NO_ELEMENTS,
    expat.errors.XML_ERROR_UNCLOSED_TOKEN,
    expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
)


class ReportError(TestrackError):
    """A JUnit file cannot be read."""


def read_junit(xml: bytes) -> list[Attempt]:
    """The cases under their own names. There is one more than CASE_LIMIT if there are too many."""
    root = _parse(xml)
    if root.tag not in (*_SUITES, "testcase"):
        other = f"XML whose root is <{root.tag[:80]}>, not <testsuites> or <testsuite>"
        raise ReportError(f"it is {_OTHER_ROOTS.get(root.tag, other)}")
    file = Element("testsuites")
    file.append(root)
    reader = _Reader(counts_subtests=root.get("name") == "pytest tests")
    reader.read(file)
    if reader.problems:
        log = "\n".join(reader.problems).encode()
        reader.cases.append(Attempt(test=OUTSIDE_CASES, outcome=Outcome.FAILED, message=opening(log)))
    return reader.cases[: CASE_LIMIT + 1]


def _parse(xml: bytes) -> Element:
    if len(xml) > JUNIT_LIMIT_BYTES:
        raise ReportError(f"it is larger than {JUNIT_LIMIT_BYTES >> 20} MiB")
    # Test programs copy raw output into their reports, which a strict reading would lose altogether.
    text = _NOT_IN_XML.sub("\ufffd", xml.decode("utf-8-sig", "replace")).lstrip()
    if not text:
        raise ReportError("it is empty, not XML")
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, _refuse_entities
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise ReportError(_flaw(xml, text, error)) from error
    return builder.close()


def _refuse_entities(*_: object) -> None:
    raise ReportError("it declares entities, which could expand without limit")


def _flaw(xml: bytes, text: str, error: expat.ExpatError) -> str:
    reason, kind = expat.ErrorString(error.code), kind_of(xml)
    if kind == "HTML" or (kind and not text.startswith("<")):
        return f"it is {kind}, not XML" + ("; other output precedes the report" if "<?xml" in text else "")
    if reason in _ENDS_EARLY:
        return f"it is cut short in line {error.lineno}, so it is not XML"
    if reason == expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT:
        return f"it goes on after the end of the report, in line {error.lineno}"
    return f"it is not XML: {error}"


class _Reader:
    def __init__(self, *, counts_subtests: bool) -> None:
        self._counts_subtests = counts_subtests
        self.cases: list[Attempt] = []
        self.problems: list[str] = []

    def read(self, suite: Element, depth: int = 0) -> Counter[str]:
        """Gives the highest totals that what the suite holds can explain."""
        if depth > _DEPTH_LIMIT:
            raise ReportError(f"its suites are nested more than {_DEPTH_LIMIT} deep")
        name = f'suite "{suite.get("name", "")[:200]}"' if suite.get("name") else "the report"
        by_assertion = _counts_assertions(suite)
        held: Counter[str] = Counter()
        for child in suite:
            if child.tag in _SUITES:
                held += self.read(child, depth + 1)
            elif child.tag == "testcase" and len(self.cases) <= CASE_LIMIT:
                self.cases.append(attempt_of(child, by_assertion=by_assertion))
                held += counts_of(child, self.cases[-1].outcome)
            elif child.tag in FAULTS:
                self.problems.append(f"In {name}, <{child.tag}> is outside any case: {words_of(child)}")
                held["failures"] += 1
        if strays := strays_in(suite, {"properties", "property", *OUTPUT}, {*_SUITES, "testcase", *FAULTS}):
            self.problems.append(f"In {name}, Testrack does not know {strays}.")
        claimed = self._totals(suite, name)
        self.problems += (
            f"The totals of {name} say {total}={claimed[total]}, but its cases show {held[total]}."
            for total in self._comparable(suite, held, by_assertion=by_assertion)
            if claimed[total] > held[total]
        )
        return held | claimed

    def _comparable(self, suite: Element, held: Counter[str], *, by_assertion: bool) -> Iterator[str]:
        """The totals that may not exceed what the cases show."""
        if not (by_assertion and held["failures"]):  # Catch2 3 shows only the first failure of a section.
            yield "failures"
        if not by_assertion:
            yield "skipped"
            if not (self._counts_subtests or suite.get("name") == "pytest"):  # A passed subtest has no case.
                yield "tests"

    def _totals(self, suite: Element, name: str) -> Counter[str]:
        """Errors count as failures, since tools disagree on which is which."""
        totals: Counter[str] = Counter()
        for key in ("tests", "failures", "errors", "skipped"):
            text = suite.get(key, "").strip() or "0"
            if re.fullmatch(r"[0-9]{1,20}", text):
                totals["failures" if key == "errors" else key] += int(text)
            else:
                self.problems.append(f'The totals of {name} say {key}="{text[:80]}", which is no count.')
        return totals


def _counts_assertions(suite: Element) -> bool:
    """Catch2 never fills in the host's name. doctest may hide its version, and names a class by its file."""
    if suite.get("hostname") == "tbd" or "doctest_version" in suite.attrib:
        return True
    first = suite.find("testcase[@status='run']")
    return first is not None and bool(_CPP_FILE.search(first.get("classname", "")))
