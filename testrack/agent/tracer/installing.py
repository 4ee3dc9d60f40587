"""Putting the tracer on a Linux device, beside the cache of the suites' files, and trying it there."""

import platform
import posixpath
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from shlex import join, quote
from typing import NamedTuple

from testrack.agent.errors import TransferError
from testrack.agent.tracer.building import (
    LAYER_FILE,
    RELAY_FILE,
    WITNESS_FILE,
    TracerError,
    built_for_host,
    capturing_built,
)
from testrack.agent.tracer.kit import CHANNEL, INHERITED, Kit
from testrack.agent.transport import ROOT_LINK, Transport, Upload
from testrack.core.devices import Facts

_READY = "ready"
_COMPLAINT_CHARS = 300
_GREETING = re.compile(r"\x1dwitness\t.*\n")
_MUTE_WITNESS = "the tracer's witness does not work on this device, which needs glibc and /proc for it"

# adbd does not sync, so files are trusted only until the device starts again.
_TRIAL = r"""
read boot </proc/sys/kernel/random/boot_id
printf '%s\0' "$boot" {inherited}
cd {folder} && read ready <{ready}
printf '%s\0' "$ready"
{variables} sh -c : 2>&1 | cat
"""


class Preload(NamedTuple):
    """What a shell on the device said when it was started with some libraries."""

    boot: str
    inherited: dict[str, str]
    ready: str
    complaint: str
    has_witness: bool


def install(link: Transport, facts: Facts) -> Kit:
    """It takes one round trip where the tracer is in place."""
    if facts.platform != (host := f"linux-{platform.machine()}"):
        raise TracerError(
            f"the tracer is built for this host, {host}; attach the device to a {facts.platform} host"
        )
    trial = mirror(link, built_for_host(), "tracer", [WITNESS_FILE, LAYER_FILE])
    if trial.complaint:
        remedy = "attach it to a host whose C library is the same, or older"
        raise TracerError(
            f"the device cannot load the tracer that this host built ({trial.complaint}); {remedy}"
        )
    kit = Kit(
        layers=(f"{link.root}/tracer",), relay=f"{link.root}/tracer/{RELAY_FILE}", inherited=trial.inherited
    )
    if not trial.has_witness:
        return kit.model_copy(update={"unobserved": _MUTE_WITNESS})
    root = ROOT_LINK if " " in link.root else link.root  # LD_PRELOAD is split at spaces.
    return kit.model_copy(update={"witness": f"{root}/tracer/{WITNESS_FILE}"})


def with_capturing(kit: Kit, link: Transport) -> Kit:
    """The layer that captures takes the place of the plain one."""
    if complaint := mirror(link, capturing_built(), "capturing", [LAYER_FILE]).complaint:
        raise TracerError(f"the device cannot load the layer that captures ({complaint})")
    return kit.model_copy(update={"layers": (f"{link.root}/capturing",)})


def mirror(link: Transport, source: Path, name: str, libraries: Sequence[str], search: str = "") -> Preload:
    """Make the folder `name` in Testrack's a copy of `source`, unless it is one, and load its `libraries`."""
    folder = f"{link.root}/{name}"
    trial = try_loading(link, folder, libraries, search)
    if trial.ready == (ready := f"{source.name} {trial.boot}") and not trial.complaint:
        return trial
    paths = {posixpath.join(folder, path.relative_to(source)): path for path in source.rglob("*")}
    folders = join([folder, *(place for place, path in paths.items() if path.is_dir())])
    files = [
        Upload(place, partial(_content, path), executable=True)
        for place, path in paths.items()
        if not path.is_dir()
    ]
    try:
        link.run(f"rm -rf {quote(folder)}; mkdir -p {folders}")
        link.push([*files, Upload(f"{folder}/{_READY}", f"{ready}\n".encode())])
    except TransferError as error:
        raise TracerError(f"the device did not take the tracer's files ({error}); make room on it") from None
    return try_loading(link, folder, libraries, search)


def try_loading(link: Transport, folder: str, libraries: Sequence[str], search: str = "") -> Preload:
    variables = f"{CHANNEL}=:/proc/self/fd/1 LD_PRELOAD={':'.join(f'./{name}' for name in libraries)}"
    script = _TRIAL.format(
        inherited=" ".join(f'"${name}"' for name in INHERITED),
        folder=quote(folder),
        ready=_READY,
        variables=variables + (f' LD_LIBRARY_PATH={search}:"$LD_LIBRARY_PATH"' if search else ""),
    )
    boot, *values, ready, said = link.run(script).text.split("\0", len(INHERITED) + 2)
    rest, greetings = _GREETING.subn("", said)
    complaint = rest.strip().partition("\n")[0][:_COMPLAINT_CHARS]
    inherited = {name: value for name, value in zip(INHERITED, values, strict=True) if value}
    return Preload(boot, inherited, ready, complaint, has_witness=bool(greetings))


def _content(path: Path) -> list[bytes]:
    return [path.read_bytes()]
