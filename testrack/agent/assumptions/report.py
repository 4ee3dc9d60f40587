"""The doctor's findings on one device, as text to paste into a bug."""

import platform
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from testrack.agent.assumptions.trial import CheckedAssumption
from testrack.agent.assumptions.witness import Witness
from testrack.core.devices import Facts
from testrack.core.home import home

VERSIONS = """
exec 2>/dev/null
echo "kernel: $(uname -srm)"
echo "shell: ${KSH_VERSION:-not mksh}"
echo "tools: $(toybox --version || ls --version | head -n 1); $(grep --version | head -n 1)"
echo "SELinux: $(getenforce || echo none)"
"""
_LAST_CALLS = 5
_TEXT_LIMIT_CHARS = 1500
_UNPRINTABLE = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f]")
_UUID = re.compile(r'(UUID"\s*:\s*\[)[^\]]*')


def report(
    facts: Facts | None, versions: str, findings: Sequence[CheckedAssumption], serials: Iterable[str]
) -> str:
    failures = [finding for finding in findings if not finding.holds]
    lines = [f"Testrack {version('testrack')}, Python {platform.python_version()}, {platform.platform()}"]
    if facts:
        parts = (
            facts.model,
            facts.soc,
            facts.platform,
            f"API {facts.api}" if facts.api else "",
            facts.os_build,
        )
        lines.append(f"device: {', '.join(filter(None, parts))}")
    lines += [*versions.splitlines(), ""]
    for finding in findings:
        remark = finding.remark.partition("\n")[0]
        lines.append(f"{'ok' if finding.holds else 'FAILED':8}{finding.assumption}{remark and ': '}{remark}")
    secrets = {str(home()): "TESTRACK_HOME", str(Path.home()): "~"} | dict.fromkeys(serials, "SERIAL")
    for finding in failures:
        if finding.witness and finding.witness.calls:
            lines += ["", f"--- {finding.assumption}", *_evidence(finding.witness, secrets)]
    verdict = (
        f"{len(failures)} of {len(findings)} assumptions failed." if failures else "All assumptions hold."
    )
    text = _without(secrets, "\n".join([*lines, "", verdict]))
    return _UNPRINTABLE.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def _evidence(witness: Witness, secrets: dict[str, str]) -> Iterator[str]:
    def block(data: bytes | str, margin: str) -> list[str]:
        # Before it is cut, which could leave a part of a secret.
        text = _without(secrets, data if isinstance(data, str) else data.decode(errors="backslashreplace"))
        if (excess := len(text) - _TEXT_LIMIT_CHARS) > 0:
            half = _TEXT_LIMIT_CHARS // 2
            text = f"{text[:half]}[... {excess} characters ...]{text[-half:]}"
        return [textwrap.indent(text.strip("\n"), margin, lambda _: True)] if text else []

    latest = {(call.command, call.stdin): call for call in witness.calls}
    for call in [*latest.values()][-_LAST_CALLS:]:
        yield from block(call.command, "$ ")
        yield from block(call.stdin, "  stdin  | ")
        yield from block(witness.shown(call), "  stdout | ")
        yield from block(call.errors, "  stderr | ")
        yield f"  {call.ending}"


def _without(secrets: dict[str, str], text: str) -> str:
    for secret in sorted(filter(lambda each: each.strip("/"), secrets), key=len, reverse=True):
        text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", secrets[secret], text)
    return _UUID.sub(r"\1", text)
