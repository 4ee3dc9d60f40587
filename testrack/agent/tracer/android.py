"""Finding a stand-in libvulkan.so for a suite on a phone: its build's, or one made with this host's NDK."""

import os
import posixpath
from pathlib import Path

from testrack.agent.tracer.building import TracerError, stand_in_built
from testrack.agent.tracer.installing import mirror
from testrack.agent.tracer.kit import Kit
from testrack.agent.transport import Transport
from testrack.builder.platforms import NDK_VARIABLES
from testrack.core import elf
from testrack.core.devices import Facts
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle
from testrack.core.vulkan.tracer import ANDROID_TARGETS, CAPTURING_FOLDER, STAND_IN, STAND_INS, ndk_compiler

_NOT_LOADED = f"the program did not load {STAND_IN} by that name, which alone is watched on a phone"


def stand_in_kit(
    link: Transport, facts: Facts, folder: str, bundle: Bundle, blobs: BlobStore, *, captures: bool = False
) -> Kit:
    """`bundle` holds the suite's files, which are in `folder`."""
    own = {name: file for name, file in bundle.files.items() if not name.startswith(STAND_INS)}
    if STAND_IN in map(posixpath.basename, own):
        raise TracerError(f"the suite brings its own {STAND_IN}; leave that out, to use the phone's")
    programs = [file.sha256 for file in own.values() if file.executable]
    blobs.fetch(programs)
    linkages = filter(None, (elf.linkage(blobs.path(digest)) for digest in programs))
    abis = {each.architecture for each in linkages} & {*facts.abis} & ANDROID_TARGETS.keys()
    if len(abis) != 1:  # Android's linker fails at a library of the wrong ABI, and looks no further.
        raise TracerError("on a phone, the suite's files must hold programs of one ABI; make it so")
    (abi,) = abis
    built = f"{STAND_INS}/{abi}/{CAPTURING_FOLDER}" if captures else f"{STAND_INS}/{abi}"
    if f"{built}/{STAND_IN}" in bundle.files:
        return Kit(unobserved=_NOT_LOADED, libraries=f"{folder}/{built}")
    if not (clang := ndk_compiler(Path(os.environ[name]) for name in NDK_VARIABLES if os.environ.get(name))):
        remedy = "give the suite a `build` that has one, or set ANDROID_NDK on the host of the phone"
        raise TracerError(f"the tracer for {abi} needs an NDK; {remedy}")
    name = f"{CAPTURING_FOLDER if captures else 'stand-in'}-{abi}"
    mirror(link, stand_in_built(clang, abi, captures=captures), name, [])
    return Kit(unobserved=_NOT_LOADED, libraries=f"{link.root}/{name}")
