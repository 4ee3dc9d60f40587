"""`testrack run --dry-run`: what would be built, and why each device qualifies or does not."""

from collections.abc import Sequence
from pathlib import Path

from jobs.devices import Device
from jobs.spec.job import Build, Job, Suite
from jobs.spec.loading import LoadedJob
from orchestrator.cli.shaders import modules_at
from orchestrator.messages.runs import Status
from orchestrator.messages.submission import Pick
from orchestrator.scheduling.eligibility import Fit, Requirement, fits
from orchestrator.scheduling.reasons import delay, objection


def explain(loaded: LoadedJob, picks: Sequence[Pick], devices: Sequence[Device]) -> int:
    """Print the plan, and give the exit status: that of the farm's error if a suite has no device."""
    job = loaded.job
    suites = {name: job.suites[name] for name in [pick.suite for pick in picks] or job.suites}
    served = []
    for name, build in job.builds.items():
        users = [suite for suite in suites.values() if name in suite.build]
        if users or not picks:
            required = build.required and not picks
            served.append(_explain_build(job, name, users, devices, required=required))
    served += [_explain_suite(loaded, name, suite, devices) for name, suite in suites.items()]
    return 0 if all(served) else Status.ERROR.exit_status


def _explain_build(
    job: Job, name: str, users: Sequence[Suite], devices: Sequence[Device], *, required: bool
) -> bool:
    build = job.builds[name]
    heading = f"build {name} ({_recipes(build)})"
    wanted = [fits(job, suite)[name] for suite in users] or [Fit(platform=build.platform)]
    served = [any(not objection([fit], device) for device in devices) for fit in wanted]
    if required and users and not all(served):
        print(f"{heading}: is required, but has no device")
        return False
    if required or any(served):
        print(f"{heading}: would be built, unless it is cached or the builder lacks its tools")
    else:
        print(f"{heading}: would be skipped: it has no device")
    return True


def _recipes(build: Build) -> str:
    recipes = ["shader library"] if build.shaders else []
    for stage in build.cmake:
        recipes.append(
            " ".join([f"cmake preset {stage.preset}" if stage.preset else "cmake", *stage.targets])
        )
    recipes += [" ".join(build.command)] if build.command else []
    return f"{build.platform or 'any platform'}; {', then '.join(recipes)}"


def _explain_suite(loaded: LoadedJob, name: str, suite: Suite, devices: Sequence[Device]) -> bool:
    root = None if suite.build else loaded.root  # Only prebuilt files can be read before the run.
    program = root / suite.programs()[0] if root and len(suite.programs()) == 1 else None
    wanted = list(fits(loaded.job, suite).values())
    if program and program.is_file():
        wanted = [fit.for_program(program) for fit in wanted]
    print(f"suite {name}" + (f", once per {suite.once_per}" if suite.once_per else "") + ":")
    able = []
    for device in devices:
        if reason := objection(wanted, device):
            print(f"  {device.name} does not qualify: {reason}")
            continue
        able.append(device)
        print(f"  {device.name} qualifies: {_about(device)}")
        if root:
            _explain_shaders(root, suite, device)
    if lack := _lack(suite, wanted, able, devices):
        print(f"  {lack}")
    return not lack


def _lack(
    suite: Suite, wanted: Sequence[Fit], able: Sequence[Device], devices: Sequence[Device]
) -> str | None:
    if not able:
        return "no device qualifies"
    if driver := suite.reference_driver:
        on_driver = [fit.on_driver(driver) for fit in wanted]
        references = [device for device in devices if not objection(on_driver, device)]
        if not references:
            return f"no device has the reference driver, {driver}"
        compares_devices = suite.once_per == "device" and len(able) > 1
        if all(device in references for device in able) and not compares_devices:
            return f"no device has a driver to compare with {driver}"
    return None


def _about(device: Device) -> str:
    what = f"{facts.platform}, {facts.driver}, {facts.gpu}" if (facts := device.facts) else None
    return "; ".join(filter(None, [what, delay(device)]))


def _explain_shaders(root: Path, suite: Suite, device: Device) -> None:
    for pattern, paths in suite.needs_shaders.items():
        needs = Requirement(shaders=modules_at([root / path for path in paths]))
        if device.facts and (reason := needs.objection(device.name, device.facts)):
            print(f"    but not for {pattern}: {reason}")
