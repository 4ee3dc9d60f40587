"""How the native tracer is compiled. Its source is in the agent's package, and builders need it too."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

SOURCES = Path(__file__).parents[2] / "agent/tracer/native"
_CORE = ("channel.c", "commands.c", "devices.c", "hooks.c", "objects.c", "sha256.c", "shaders.c")
LAYER = (*_CORE, "layer.c", "validation.c")
CAPTURE = tuple(sorted(f"capture/{file.name}" for file in SOURCES.glob("capture/*.c")))
"""With these and `CAPTURING`, a layer or a stand-in captures. Tests that are only traced get neither."""
CAPTURING = "-DCAPTURE"
WITNESS = ("channel.c", "children.c", "witness.c")
RELAY = ("relay.c",)

STAND_IN = "libvulkan.so"
STAND_INS = ".testrack/stand-in"
"""Among a build's outputs, it has a folder for each ABI."""
CAPTURING_FOLDER = "capturing"
"""Beside a stand-in, it holds the one that captures."""

# Without `now`, the first call of a function needs more stack than a death test has. `nodelete` keeps the
# state, which a leak check must be able to reach, when the loader closes its layers.
_FLAGS = ("-O2", "-fPIC", "-fvisibility=hidden", "-D_GNU_SOURCE", "-Wl,-z,now,-z,nodelete,-z,defs")
ANDROID_TARGETS = {
    "arm64-v8a": ("aarch64-linux-android26", "/system/lib64"),
    "armeabi-v7a": ("armv7a-linux-androideabi26", "/system/lib"),
    "x86_64": ("x86_64-linux-android26", "/system/lib64"),
    "x86": ("i686-linux-android26", "/system/lib"),
}


@cache
def source_digest() -> str:
    files = [Path(__file__), *sorted(SOURCES.rglob("*.[ch]"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def command(
    compiler: str, names: Sequence[str], made: Path, *flags: str, sources: Path = SOURCES
) -> list[str]:
    language = ("-x", "c++", "-fno-exceptions") if compiler.endswith("++") else ()
    # The witness's own loops must not become calls, which sanitizers intercept.
    kind = () if names == RELAY else ("-shared", "-fno-builtin") if names == WITNESS else ("-shared",)
    files = (str(sources / name) for name in names)
    linking = ("-x", "none", "-o", str(made), "-Wl,--as-needed", "-ldl", "-pthread")
    return [compiler, *_FLAGS, *kind, *language, *files, *linking, *flags]


def ndk_compiler(ndks: Iterable[Path]) -> Path | None:
    return next((clang for ndk in ndks for clang in ndk.glob("toolchains/llvm/prebuilt/*/bin/clang")), None)


def stand_in_commands(
    clang: Path, abi: str, folder: Path, sources: Path = SOURCES, *, captures: bool = False
) -> list[list[str]]:
    """They leave `STAND_IN` in `folder`. An empty library lends it the full path of the system's loader."""
    target, libraries = ANDROID_TARGETS[abi]
    loader, stub = f"{libraries}/{STAND_IN}", str(folder / "stub.so")
    flags = [f"--target={target}", "-DSTAND_IN", f'-DREAL_LOADER="{loader}"', "-Wl,--no-as-needed", stub]
    flags += [f"-Wl,-soname,{STAND_IN},-z,max-page-size=16384"] + [CAPTURING] * captures
    names = (*_CORE, "stand_in.c", *(CAPTURE if captures else ()))
    return [
        [
            str(clang),
            f"--target={target}",
            "-shared",
            "-xc",
            "/dev/null",
            f"-Wl,-soname,{loader}",
            "-o",
            stub,
        ],
        command(str(clang), names, folder / STAND_IN, *flags, sources=sources),
    ]
