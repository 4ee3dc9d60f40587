"""`testrack run --dry-run`: what would be built, and why each device qualifies or does not."""

from collections.abc import Sequence
from pathlib import Path

from testrack.builder.inputs import gather_inputs
from testrack.builder.origins import Origins
from testrack.cli.commands.shaders import modules_at
from testrack.cli.working_tree import origins_of
from testrack.core.devices import Device
from testrack.core.file_roles import is_program
from testrack.core.job_file.job import Build, CTestSuite, Job, Suite
from testrack.core.job_file.loading import LoadedJob
from testrack.core.storage.bundle import Bundle
from testrack.core.wire.work import Payload
from testrack.messages.runs import Status
from testrack.messages.submission import Selection
from testrack.server.scheduling.eligibility import Candidate, Fit, GroupPlan, Requirement, fits
from testrack.server.scheduling.passes import NoDeviceError, builds_for, nothing_to_compare, passes_over
from testrack.server.scheduling.reasons import delay, objection, why_none


def explain(
    loaded: LoadedJob, selections: Sequence[Selection], devices: Sequence[Device], named: str | None
) -> int:
    """Print the plan, and give the exit status: that of the farm's error if a suite has no device."""
    job = loaded.job
    suites = {name: job.suites[name] for name in [selection.suite for selection in selections] or job.suites}
    served = []
    for name, build in job.builds.items():
        users = [suite for suite in suites.values() if name in suite.build]
        if users or not selections:
            required = build.required and not selections
            served.append(_explain_build(job, name, users, devices, named, required=required))
    served += [
        _explain_suite(
            loaded, name, [selection for selection in selections if selection.suite == name], devices, named
        )
        for name in suites
    ]
    return 0 if all(served) else Status.ERROR.exit_status


def _explain_build(
    job: Job,
    name: str,
    users: Sequence[Suite],
    devices: Sequence[Device],
    named: str | None,
    *,
    required: bool,
) -> bool:
    build = job.builds[name]
    heading = f"build {name} ({_recipes(build)})"
    wanted = [fits(job, suite, named)[name] for suite in users] or [Fit(platform=build.platform)]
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


def _explain_suite(
    loaded: LoadedJob,
    name: str,
    selections: Sequence[Selection],
    devices: Sequence[Device],
    named: str | None,
) -> bool:
    suite, origins = loaded.job.suites[name], origins_of(loaded)
    is_prebuilt = not suite.build  # Only such files can be read before the run.
    programs = _programs(origins, suite) if is_prebuilt else []
    wanted = {build: fit.for_programs(programs) for build, fit in fits(loaded.job, suite, named).items()}
    print(f"suite {name}" + (f", once per {suite.once_per}" if suite.once_per else "") + ":")
    for device in devices:
        if reason := objection([*wanted.values()], device):
            print(f"  {device.name} does not qualify: {reason}")
            continue
        print(f"  {device.name} qualifies: {_about(device)}")
        if is_prebuilt:
            _explain_shaders(origins, suite, device)
    candidates = [
        Candidate(number, device.name, number, device.facts, 0, ready=True, free=True)
        for number, device in enumerate(devices)
        if device.facts and not objection([Fit()], device)
    ]
    no_files = Payload(workdir=name, bundle=Bundle().digest(), paths=())
    try:
        builds = builds_for(loaded.job, suite, selections, candidates, named)
        plans = [GroupPlan(fit=wanted[build], payload=no_files) for build in builds]
        lack = nothing_to_compare(suite, passes_over(suite, plans, selections, candidates))
    except NoDeviceError as error:
        lack = f"has no device: {why_none(error.fits, devices)}"
    if lack:
        print(f"  it {lack}")
    return not lack


def _programs(origins: Origins, suite: Suite) -> list[Path]:
    """In the order in which the run would have them."""
    if isinstance(suite, CTestSuite):
        gathered = gather_inputs(origins, [suite], {})
        names = (name for listing in gathered.listings.values() for name in listing.programs())
        return [gathered.files[name] for name in names if name in gathered.files]
    files = origins.files(suite.programs())
    return [path for name, path in files.items() if name in suite.programs() or is_program(name, path)]


def _about(device: Device) -> str:
    what = f"{facts.platform}, {facts.driver}, {facts.gpu}" if (facts := device.facts) else None
    return "; ".join(filter(None, [what, delay(device)]))


def _explain_shaders(origins: Origins, suite: Suite, device: Device) -> None:
    for pattern, paths in suite.needs_shaders.items():
        needs = Requirement(shaders=modules_at(_named_modules(origins, paths)))
        if device.facts and (reason := needs.objection(device.name, device.facts)):
            print(f"    but not for {pattern}: {reason}")


def _named_modules(origins: Origins, paths: Sequence[str]) -> list[Path]:
    return [
        path for name, path in origins.files(paths).items() if name in paths or name.lower().endswith(".spv")
    ]
