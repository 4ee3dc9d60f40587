"""The shader-by-device table."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from testrack.core.record import Record
from testrack.core.vulkan.profile import Profile
from testrack.core.vulkan.spirv import Needs
from testrack.core.vulkan.support import Finding, Support, check

_MOST_NAMED = 3
_REASON = re.compile(r"(?:it needs )?(.+?)(?:, (?:and )?(.+?)(?: and .+| \(.+)?)?")
"""One need, and the first thing that the device lacks for it."""


class Row(Record):
    """Modules with equal needs, and each device's finding for them."""

    modules: tuple[str, ...]
    needs: Needs
    devices: dict[str, Finding]
    builds: tuple[str, ...] = ()
    """Those that they come from, where other builds have modules with other needs at the same paths."""

    def named(self, module: str) -> str:
        return f"{module} (from {', '.join(self.builds)})" if self.builds else module

    @property
    def is_unrunnable(self) -> bool:
        return all(finding.support is Support.UNSUPPORTED for finding in self.devices.values())


class Coverage(Record):
    devices: tuple[str, ...] = ()
    gpus: dict[str, str] = {}
    """By device that has a profile, its GPU and driver."""
    rows: tuple[Row, ...] = ()
    unrunnable: tuple[str, ...] = ()
    """The modules that no device can run. A device of unknown support may, so it keeps a module out."""


def coverage(modules: Mapping[str, Needs], profiles: Mapping[str, Profile | None]) -> Coverage:
    return coverage_of_builds({"": modules}, profiles)


def coverage_of_builds(
    by_build: Mapping[str, Mapping[str, Needs]], profiles: Mapping[str, Profile | None]
) -> Coverage:
    versions: dict[str, dict[Needs, list[str]]] = defaultdict(dict)
    for build in sorted(by_build):  # They come in the order in which they ended.
        for name, needs in by_build[build].items():
            versions[name].setdefault(needs, []).append(build)
    groups: dict[tuple[Needs, tuple[str, ...]], list[str]] = defaultdict(list)
    for name in sorted(versions):
        for needs, builds in versions[name].items():
            groups[needs, tuple(builds) if len(versions[name]) > 1 else ()].append(name)
    rows = tuple(
        Row(
            modules=tuple(names),
            needs=needs,
            devices={device: check(needs, profile) for device, profile in profiles.items()},
            builds=builds,
        )
        for (needs, builds), names in groups.items()
    )
    return Coverage(
        devices=tuple(profiles),
        gpus={device: f"{each.gpu}, {each.driver}" for device, each in profiles.items() if each},
        rows=rows,
        unrunnable=tuple(sorted({name for row in rows if row.is_unrunnable for name in row.modules})),
    )


def unrunnable_lines(table: Coverage) -> list[str]:
    """The modules that no device can run, by what they need."""
    rows = [row for row in table.rows if row.is_unrunnable]
    findings = {row.named(name): row.devices.values() for row in rows for name in row.modules}
    return by_need({name: findings.get(name, ()) for name in sorted(findings or table.unrunnable)})


def by_need(modules: Mapping[str, Collection[Finding]]) -> list[str]:
    """A line for each need that is not met, the most common first. A module can have several."""
    needers: dict[str, list[str]] = defaultdict(list)
    lacks: dict[str, dict[str, None]] = defaultdict(dict)
    for name, findings in modules.items():
        reasons = (reason for finding in findings for reason in finding.reason.split("; "))
        unmet = [(found[1], found[2] or "") for reason in reasons if (found := _REASON.fullmatch(reason))]
        for need in dict(unmet) or [""]:
            needers[need].append(name)
        for need, lack in unmet:
            lacks[need][lack] = None
    lines: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for need, names in sorted(needers.items(), key=lambda pair: -len(pair[1])):
        lines[tuple(sorted(names))].append(need)
    return [_line(names, needs, lacks[needs[0]]) for names, needs in lines.items()]


def some_of(names: Sequence[str], most: int = _MOST_NAMED) -> list[str]:
    """The first few. A binary is named once for the modules that follow."""
    shown, last = [], None
    for name in names[:most]:
        binary, at, symbol = name.rpartition("@")
        shown.append(at + symbol if at and binary == last else name)
        last = binary
    return shown + ([f"and {len(names) - most:,} more"] if names[most:] else [])


def _line(names: Sequence[str], needs: Sequence[str], lacks: Iterable[str]) -> str:
    examples, why = ", ".join(some_of(names)), ", or ".join(filter(None, lacks))
    count = "1 needs" if len(names) == 1 else f"{len(names):,} need"
    if not why:  # The reason is no need: a device may have no profile at all.
        return ": ".join(filter(None, (*needs, examples)))
    return f"{count} {', '.join(needs)} ({why}): {examples}"
