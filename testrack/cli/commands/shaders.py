"""`testrack shaders`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

from rich.console import Console
from rich.table import Table
from typer import Argument, Option

from testrack.cli.connecting import Farm
from testrack.cli.options import AsJson, Config, Direct, NoSandbox, Server, Virtual
from testrack.core.devices import profiles_by_kind
from testrack.core.errors import InputError, ToolError
from testrack.core.vulkan.coverage import Coverage, by_need, coverage, some_of
from testrack.core.vulkan.profile import Profile, load_profile
from testrack.core.vulkan.spirv import Needs, read_modules, spv_files
from testrack.core.vulkan.support import Support
from testrack.reports.wording import plural

_CELLS = {Support.SUPPORTED: "yes", Support.UNSUPPORTED: "NO", Support.UNKNOWN: "unknown"}
_MOST_NAMED = 10


def shaders(
    paths: Annotated[
        list[Path],
        Argument(exists=True, metavar="PATH...", help="Modules, folders of them, or ELF binaries."),
    ],
    profile: Annotated[
        list[Path] | None,
        Option(exists=True, dir_okay=False, metavar="FILE", help="A saved vulkaninfo or vkjson report."),
    ] = None,
    virtual: Virtual = None,
    server: Server = None,
    as_json: AsJson = False,
    direct: Direct = False,
    no_sandbox: NoSandbox = False,
    config: Config = None,
) -> None:
    """Show which devices can run which SPIR-V modules."""
    if not (modules := modules_at(paths)):
        raise InputError(f"there is no SPIR-V module in {', '.join(map(str, paths))}")
    profiles = _saved(profile or [])
    if virtual or direct or server or not profiles:
        profiles |= profiles_by_kind(
            Farm(server, virtual, no_sandbox, config, direct).devices(fall_back=True)
        )
    if not profiles:
        raise ToolError(
            "no device could be probed; `testrack devices` says why. Or give --profile or --virtual"
        )
    if len(paths) == 1 and not as_json:  # One binary's path would fill the table.
        modules = {name.replace(f"{paths[0]}@", "@", 1): needs for name, needs in modules.items()}
    table = coverage(modules, profiles)
    if as_json:
        print(table.model_dump_json(indent=2))
    else:
        _print(table)


def modules_at(paths: Iterable[Path]) -> dict[str, Needs]:
    found: dict[str, Needs] = {}
    for path in paths:
        for file in spv_files(path) if path.is_dir() else [path]:
            found |= read_modules(str(file), file.read_bytes())
    return found


def _saved(files: list[Path]) -> dict[str, Profile | None]:
    are_distinct = len({file.stem for file in files}) == len(files)
    return {file.stem if are_distinct else str(file): load_profile(file) for file in files}


def _print(found: Coverage) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 200
    table = Table(box=None, pad_edge=False)
    for heading in ("modules", "needs", *found.devices):
        table.add_column(heading, overflow="fold")
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for row in found.rows:
        unknown = (f"capability {number}" for number in row.needs.unknown_capabilities)
        cells = (_CELLS[finding.support] for finding in row.devices.values())
        alike[", ".join([*row.needs.capabilities, *unknown]), *cells] += row.modules
    for columns, names in alike.items():
        table.add_row("\n".join(some_of(sorted(names))), *columns)
    console.print(table)
    print(*_reasons(found), "", _verdict(found), sep="\n")


def _reasons(found: Coverage) -> Iterator[str]:
    for device in found.devices:
        for support, verb in ((Support.UNSUPPORTED, "cannot"), (Support.UNKNOWN, "may not")):
            rows = (row for row in found.rows if row.devices[device].support is support)
            if modules := {name: [row.devices[device]] for row in rows for name in row.modules}:
                yield f"\n{device} {verb} run {plural(len(modules), 'module')}:"
                yield from (f"  {line}" for line in by_need(modules))


def _verdict(found: Coverage) -> str:
    if found.unrunnable:
        return f"No device can run: {', '.join(some_of(found.unrunnable, _MOST_NAMED))}"
    supports = ({finding.support for finding in row.devices.values()} for row in found.rows)
    if all(Support.SUPPORTED in each for each in supports):
        return "Every module has a device."
    return "No module is ruled out everywhere, but some have only devices of unknown support."
