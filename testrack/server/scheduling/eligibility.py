"""Which devices qualify for a suite, and for each of its tests."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from testrack.core import elf
from testrack.core.devices import Facts
from testrack.core.job_file.device_matching import is_named, mismatch
from testrack.core.job_file.expectations import applicable
from testrack.core.job_file.job import Expectation, Job, PytestSuite, Selector, Suite
from testrack.core.record import Record
from testrack.core.vulkan import demands
from testrack.core.vulkan.capture import Capture
from testrack.core.vulkan.spirv import Needs
from testrack.core.wire.work import Payload

_ANDROID_LOADERS = "/system/"


@dataclass(frozen=True, slots=True)
class Candidate:
    """A device that is in service, or expected back by itself."""

    id: int
    name: str
    kind_id: int
    facts: Facts
    worker_id: int
    ready: bool
    free: bool
    workdirs: tuple[str, ...] = ()


class Fit(Record):
    """What a device must be for a suite's files to be of use on it."""

    selector: Selector = Selector()
    platform: str | None = None
    architecture: str | None = None
    loader: str | None = None
    api: int = 0
    """The version of Android that the programs, or their libraries, are built for."""
    vulkan: bool = False
    """The suite or its programs are seen to use it."""
    pytest: bool = False
    same: dict[str, str] = {}
    """Facts that the devices of a group have in common, such as `driver`."""
    alike: tuple[dict[str, str], ...] = ()
    """If there are any, it has all the facts of one of these."""
    named: str | None = None
    """A pattern for its name, driver or GPU."""

    def objection(self, name: str, facts: Facts) -> str | None:
        if self.platform and not _runs_platform(facts, self.platform):
            return f"it is {facts.platform}, and the build is for {self.platform}"
        if self.architecture and self.architecture not in facts.abis:
            return f"it runs {', '.join(facts.abis)}, and the program is for {self.architecture}"
        if self.loader and not _has_loader(facts, self.loader):
            return f"it is {facts.platform}, and lacks the program's dynamic linker, {self.loader}"
        if facts.api is not None and facts.api < self.api:
            built = f"the program or one of its libraries is built for {self.api} (ANDROID_PLATFORM)"
            return f"its API level is {facts.api}, and {built}"
        if self.vulkan and facts.lacks_vulkan:
            return "it has no Vulkan, which the suite uses"
        if self.pytest and not facts.allows_pytest:
            return "its agent does not set allow_pytest"
        for fact, value in self.same.items():
            if getattr(facts, fact) != value:
                return f"its {fact.replace('_', ' ')} is not {value}"
        if self.alike and not any(_has(facts, each) for each in self.alike):
            return "it is not like a device that these tests were first given to"
        if self.named and not is_named(self.named, name, facts.driver, facts.gpu):
            return f"{self.named} is not its name, its driver or its GPU"
        return mismatch(self.selector, facts, name)

    def for_programs(self, paths: Iterable[Path]) -> Self:
        """`paths` are the programs, and then their libraries. The first binary gives the architecture."""
        binaries = filter(elf.is_elf, paths)
        if (first := next(binaries, None)) is None:
            return self
        fit = self.model_copy(update={"architecture": elf.architecture(first), "loader": elf.loader(first)})
        # A static program takes nothing from the system, whatever level it names.
        if not (fit.loader and fit.loader.startswith(_ANDROID_LOADERS)):
            return fit
        needs = [_android_needs(path) for path in (first, *binaries)]
        api, vulkan = max(api for api, _ in needs), self.vulkan or any(vulkan for _, vulkan in needs)
        return fit.model_copy(update={"api": api, "vulkan": vulkan})

    def with_binaries(self, theirs: "Fit") -> Self:
        """`theirs` is what `for_programs` makes of an empty fit."""
        asked = {"architecture": theirs.architecture, "loader": theirs.loader, "api": theirs.api}
        return self.model_copy(update=asked | {"vulkan": self.vulkan or theirs.vulkan})

    def like(self, same: dict[str, str]) -> Self:
        return self.model_copy(update={"same": same})

    def on_driver(self, driver: str) -> Self:
        return self.model_copy(update={"selector": Selector(driver=(driver,)), "named": None})

    def choices(self) -> Iterator[tuple[str, Self]]:
        """Each of the selector's alternatives, with the fit that asks for it alone."""
        for key in ("name", "platform", "driver", "gpu"):
            for value in getattr(self.selector, key):
                alone = self.selector.model_copy(update={key: (value,)})
                yield f"{key} {value}", self.model_copy(update={"selector": alone})

    def among(self, devices: Iterable[Candidate]) -> list[Candidate]:
        by_name = bool(self.selector.name or self.named)
        qualifies: dict[str | int, bool] = {}
        found = []
        for device in devices:
            key = device.name if by_name else device.kind_id
            if key not in qualifies:
                qualifies[key] = self.objection(device.name, device.facts) is None
            if qualifies[key]:
                found.append(device)
        return found


class Requirement(Record):
    """What some of a group's tests ask of a device beyond that."""

    shaders: dict[str, Needs] = {}
    features: tuple[str, ...] = ()
    skips: tuple[Expectation, ...] = ()
    """Entries that keep these tests off some GPUs or drivers."""

    def objection(self, name: str, facts: Facts) -> str | None:
        for entry in self.skips:
            if applicable([entry], suite=entry.suite, test=entry.test, gpu=facts.gpu, driver=facts.driver):
                return f"an expectation skips it on {name}: {entry.reason}"
        return demands.objection(name, facts.profile, self.shaders.items(), self.features)

    def among(self, devices: Sequence[Candidate]) -> list[Candidate]:
        kinds = one_of_each_kind(devices)
        able = {one.kind_id for one in kinds if self.objection(one.name, one.facts) is None}
        return [device for device in devices if device.kind_id in able]


class Precedent(Record):
    """With `--affected`: what a pass at the base lets a group leave out."""

    reason: str
    """Why those tests are left out, or why none is."""
    left_out: int = 0
    passes: int = 0
    """Those that the tests which a listing left out had then, their cases included."""
    group_id: int | None = None
    changed_shaders: tuple[str, ...] = ()


class GroupPlan(Record):
    fit: Fit
    payload: Payload
    is_small: bool = False
    """The payload is so quick to push that any device of the run which qualifies gets it."""
    programs: tuple[str, ...] = ()
    """The files that the suite's programs stand for."""
    catalog: str | None = None
    """The listing's."""
    binary_sha256: str | None = None
    tests: tuple[str, ...] = ()
    """The names or globs that were selected; none means the whole suite."""
    unlisted: bool = False
    """Of those, only the ones that the parent run's group of this name lacks."""
    movable: bool = False
    """A like device may stand in for the pinned one."""
    is_reference: bool = False
    kind_ids: tuple[int, ...] = ()
    """The kinds of device that could share it when it was planned."""
    precedent: Precedent | None = None
    capture: Capture | None = None
    listing: tuple[str, ...] = ()
    """Its tests, in a run that only lists them."""

    @property
    def left_out(self) -> int:
        return self.precedent.left_out if self.precedent else 0

    @property
    def is_whole(self) -> bool:
        return not (self.tests or self.unlisted or self.left_out)


def one_of_each_kind(devices: Sequence[Candidate]) -> list[Candidate]:
    """The first of each, in their order."""
    kinds: dict[int, Candidate] = {}
    for device in devices:
        kinds.setdefault(device.kind_id, device)
    return list(kinds.values())


def _has(facts: Facts, wanted: dict[str, str]) -> bool:
    return all(getattr(facts, fact) == value for fact, value in wanted.items())


def _runs_platform(facts: Facts, platform: str) -> bool:
    system, _, abi = platform.partition("-")
    return facts.platform == platform or (facts.platform.startswith(f"{system}-") and abi in facts.abis)


def _has_loader(facts: Facts, loader: str) -> bool:
    return facts.api is not None if loader.startswith(_ANDROID_LOADERS) else facts.linux_loader


def _android_needs(binary: Path) -> tuple[int, bool]:
    """Its API level, and whether it links Vulkan."""
    linkage = elf.linkage(binary)
    return elf.api_level(binary) or 0, linkage is not None and "libvulkan.so" in linkage.needed


def _names_vulkan(suite: Suite) -> bool:
    selector = suite.devices
    asks = selector.vulkan or selector.features or selector.hardware is not None
    return bool(asks or suite.shader_paths or suite.reference_driver or suite.uses_gpu or suite.validation)


def fits(job: Job, suite: Suite, named: str | None = None) -> dict[str | None, Fit]:
    """What each of the suite's builds asks of a device. The key None stands for prebuilt files."""
    is_pytest = isinstance(suite, PytestSuite)
    fit = Fit(selector=suite.devices, vulkan=_names_vulkan(suite), pytest=is_pytest, named=named)
    if not suite.build:
        return {None: fit}
    return {name: fit.model_copy(update={"platform": job.builds[name].platform}) for name in suite.build}
