"""`testrack doctor`: what this host has, what it lacks, and how to get that. It fetches nothing."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from testrack.agent.programs import drivers, linking, locate, obstacles, providing, validation
from testrack.agent.programs.catalog import FOR_EVERY_RUN, FOR_THE_SANDBOX, PROGRAMS, VALIDATION
from testrack.agent.programs.drivers import Driver
from testrack.agent.tracer.building import TracerError, built_for_host
from testrack.agent.virtual.image import host_environment
from testrack.agent.virtual.sandbox import require_sandbox
from testrack.core.errors import InputError, ToolError
from testrack.core.processes import scratch_folder
from testrack.core.record import Record

_PROBE_TIMEOUT_S = 60
_BUILD_TOOL_PACKAGES = {
    "git": "git",
    "cmake": "cmake",
    "ninja": "ninja-build",
    "glslc": "glslc",
    "c++": "g++",
}


class Check(Record):
    name: str
    ok: bool
    detail: str  # What was found, or how to get it.
    required: bool = True  # False for what some runs can do without.


def checks() -> list[Check]:
    programs = {name: _program(name) for name in PROGRAMS}
    software = [_driver(name, programs["vulkaninfo"].ok) for name in drivers.SOFTWARE]
    sandbox = _sandbox([name for name in FOR_THE_SANDBOX if not programs[name].ok])
    found = [*programs.values(), *software, sandbox]
    return [
        *found,
        _validation_layer(),
        _tracer(),
        *(_build_tool(name, package) for name, package in _BUILD_TOOL_PACKAGES.items()),
        _ndk(),
        _transport(found),
    ]


def _program(name: str) -> Check:
    required = name in FOR_EVERY_RUN
    if not (path := locate.find(name)):
        is_shared = name in FOR_THE_SANDBOX and obstacles.stands_in_the_way(name)
        detail = 'See "sandbox" below.' if is_shared else obstacles.explain([name])
        return Check(name=name, ok=False, detail=detail, required=required)
    fault = providing.fault(name)
    return Check(name=name, ok=not fault, detail=_broken(name, fault) or str(path), required=required)


def _broken(name: str, fault: str | None) -> str | None:
    return fault and f"{fault}. A working {obstacles.explain([name])}"


def _driver(name: str, can_probe: bool) -> Check:
    try:
        driver = drivers.driver(name)
        if broken := _broken(name, providing.fault(name)):
            raise ToolError(broken)
        gpu = f"{_probe(driver)}, " if can_probe else ""
    except (InputError, ToolError) as error:
        # A run takes the SwiftShader that is there, and does not go on to lavapipe if that is broken.
        is_taken = isinstance(error, InputError) or (name == "swiftshader" and bool(drivers.find(name)))
        return Check(name=name, ok=False, detail=str(error), required=is_taken)
    return Check(
        name=name, ok=True, detail=f"{gpu}{driver.library}{_runtime_warning(driver)}", required=False
    )


def _probe(driver: Driver) -> str:
    """The name of its GPU, as a plain process sees it."""
    with scratch_folder() as scratch:
        environment = host_environment(driver, scratch) | {"XDG_RUNTIME_DIR": str(scratch)}
        argv = [str(locate.program("vulkaninfo")), "--summary"]
        try:
            done = subprocess.run(argv, env=environment, capture_output=True, timeout=_PROBE_TIMEOUT_S)
            said = (done.stdout + done.stderr).decode(errors="replace")
        except (OSError, subprocess.TimeoutExpired) as error:
            said = str(error)
    if gpu := re.search(r"deviceName\s*= (.*)", said):
        return gpu[1]
    is_fetched = driver.library.is_relative_to(locate.cache().resolve())
    remedy = f"Remove {locate.cache()}, to have it fetched anew" if is_fetched else "Install it again"
    first_words = said.strip().partition("\n")[0]
    raise ToolError(f'{driver.library} gives no GPU; vulkaninfo said "{first_words}". {remedy}.')


def _runtime_warning(driver: Driver) -> str:
    """A program that has loaded the host's C++ runtime keeps the driver from loading its own."""
    file, runtime = driver.file(), linking.find("libstdc++.so.6")
    if file and runtime and (lacking := linking.lacking(file, locate.library_folders(), loaded=runtime)):
        return f"\n  {runtime} lacks {', '.join(lacking)} for it, so link tests with -static-libstdc++."
    return ""


def _validation_layer() -> Check:
    if not (layer := validation.find()):
        return Check(name=VALIDATION, ok=False, detail=obstacles.explain([VALIDATION]), required=False)
    broken = _broken(VALIDATION, providing.fault(VALIDATION))
    return Check(name=VALIDATION, ok=not broken, detail=broken or str(layer.library), required=False)


def _tracer() -> Check:
    try:
        return Check(name="tracer", ok=True, detail=str(built_for_host()), required=False)
    except TracerError as error:
        return Check(
            name="tracer", ok=False, detail=f"GPU use will be unobserved, since {error}.", required=False
        )


def _sandbox(lacking: list[str]) -> Check:
    try:
        if lacking:
            raise ToolError(obstacles.explain(lacking))
        require_sandbox()
    except ToolError as error:
        return Check(name="sandbox", ok=False, detail=str(error), required=False)
    return Check(name="sandbox", ok=True, detail="virtual devices can be sandboxed", required=False)


def _transport(found: list[Check]) -> Check:
    """How a run that names no driver would reach its virtual device."""
    working = {check.name for check in found if check.ok}
    driver = next((name for name in drivers.SOFTWARE if name in working), None)
    lacking = [check.name for check in found if check.required and not check.ok]
    if lacking or not driver:
        needs = " and ".join(lacking) or "a driver"
        return Check(name="transport", ok=False, detail=f"None: a run needs {needs}; see above.")
    unfetched = providing.missing(*FOR_THE_SANDBOX)
    if "sandbox" in working:
        way = "over adb, in a sandbox"
    elif unfetched and not any(map(obstacles.stands_in_the_way, unfetched)):
        way = "over adb if it can fetch and make the sandbox, and else by --direct"
    else:
        way = "by --direct, as plain processes"
    return Check(name="transport", ok=True, detail=f"A run reaches {driver} {way}.")


def _build_tool(name: str, package: str) -> Check:
    path = shutil.which(name)
    has_apt = shutil.which("apt-get", path=os.defpath)
    way = f"sudo apt-get install {package}" if has_apt else "install it with the system's package manager."
    return Check(
        name=name, ok=bool(path), detail=path or f"For jobs that build with it: {way}", required=False
    )


def _ndk() -> Check:
    folder = os.environ.get("ANDROID_NDK", "")
    found = Path(folder, "build/cmake/android.toolchain.cmake").exists()
    remedy = "For Android builds: unpack Google's NDK, and set ANDROID_NDK to its folder."
    return Check(name="Android NDK", ok=found, detail=folder if found else remedy, required=False)
