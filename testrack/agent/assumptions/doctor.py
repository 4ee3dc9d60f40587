"""Find the devices that a pattern names, take each one's lock, and report on it."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from testrack.agent.adb import tracking
from testrack.agent.adb.link import Link
from testrack.agent.assumptions.bench import Bench, BrokenError, require
from testrack.agent.assumptions.report import VERSIONS, report
from testrack.agent.assumptions.trial import (
    STEP_S,
    TRIAL_S,
    CheckedAssumption,
    assumptions_of,
    describe,
    try_all,
    within,
)
from testrack.agent.assumptions.witness import Witness
from testrack.agent.health.inventory import Source
from testrack.agent.health.lock import DeviceLock
from testrack.agent.health.presence import Presence, is_virtual
from testrack.agent.health.probe import Report, Vitals, probe
from testrack.agent.health.profiles import Profiles
from testrack.agent.health.settings import DeviceSettings
from testrack.agent.transport import Transport
from testrack.core.clock import awake
from testrack.core.devices import Facts
from testrack.core.errors import InputError, TestrackError
from testrack.core.job_file.patterns import matches, names_gpu
from testrack.core.storage.blobs import BlobStore

_NONE_ATTACHED = (
    "none is attached; to try a virtual device, give --virtual DRIVER, and --direct if your run has it"
)
_UNPROBED = Report(
    facts=Facts(platform="unknown", abis=()), vitals=Vitals(), driver_stamp="", hardware_serial=""
)


def examine_devices(
    pattern: str, source: Source, settings: DeviceSettings, home: Path, show: Callable[[str], None]
) -> bool:
    """Show a report on each device whose name, driver or GPU matches. Tells whether all assumptions hold."""
    if not (pattern := pattern.strip().lower()):
        raise InputError("--device is empty; give a device's name, its driver or its GPU, or '*' for all")
    port, links = source.adb_port, source.links or {}
    if source.links is None and port is not None:
        links = {serial: Link(port, serial) for serial in (*tracking.states(port), *settings.connect)}
    # The others need not be probed then.
    named = {name: link for name, link in links.items() if name.lower() == pattern}
    profiles = Profiles(home / "profiles", settings)
    verdicts: list[bool] = []
    others = []
    for name, link in (named or links).items():
        patient = _Patient(name, link, settings, profiles)
        try:
            patient.admit()
            if matches(name.lower(), pattern) or patient.has_gpu(pattern):
                text, is_sound = patient.examine()
                show(f"\n{text}" if verdicts else text)
                verdicts.append(is_sound)
            else:
                others.append(f"{name} ({patient.obstacle})" if patient.obstacle else name)
        finally:
            patient.claim.release()
    if not verdicts:
        known = f"the devices are {', '.join(others)}" if others else _NONE_ATTACHED
        raise InputError(f'no device\'s name, driver or GPU matches "{pattern}"; {known}')
    return all(verdicts)


class _Patient:
    def __init__(self, name: str, link: Transport, settings: DeviceSettings, profiles: Profiles) -> None:
        self._name, self._link, self._settings, self._profiles = name, link, settings, profiles
        self._deadline = awake() + TRIAL_S
        self._report = _UNPROBED
        self._root = ""
        self.obstacle = ""
        self.claim = DeviceLock()

    def admit(self) -> None:
        """A device that a run would not use, being hot or drained, is admitted too."""
        try:
            self._root = within(STEP_S, self._reach)
            with suppress(TestrackError):  # The first assumption will show why.
                self._report = within(STEP_S, lambda: probe(self._link))
            identity = self._report.hardware_serial or self._link.serial
            is_ours = is_virtual(identity) or self.claim.take(identity)
            require(is_ours, "another Testrack process is using it; wait for that, or stop it")
        except TestrackError as error:
            self.obstacle = describe(error)

    def has_gpu(self, pattern: str) -> bool:
        may_ask = not (self.obstacle or self._report is _UNPROBED or self._report.vitals.booting)
        with suppress(TestrackError):
            if profile := within(
                STEP_S, lambda: self._profiles.of(self._name, self._link, self._report, may_ask=may_ask)
            ):
                return matches(profile.driver, pattern) or names_gpu(profile.gpu, pattern)
        return False

    def examine(self) -> tuple[str, bool]:
        """The report, and whether all holds."""
        findings = [CheckedAssumption("It answers, and its lock is free", not self.obstacle, self.obstacle)]
        versions = ""
        if not self.obstacle:
            with suppress(TestrackError):
                versions = within(STEP_S, lambda: self._link.run(VERSIONS).text)
            findings += self._try_assumptions()
        facts = None if self._report is _UNPROBED else self._report.facts
        serial = self._link.serial
        address = serial.rpartition(":")[0] if not is_virtual(serial) else ""
        text = report(facts, versions, findings, (serial, address, self._report.hardware_serial))
        return text, all(finding.holds for finding in findings)

    def _reach(self) -> str:
        if absence := Presence(self._link, self._settings).absence():
            raise BrokenError(absence.reason)
        return self._link.root

    def _try_assumptions(self) -> list[CheckedAssumption]:
        with TemporaryDirectory(prefix="testrack-doctor-", ignore_cleanup_errors=True) as scratch:
            bench = Bench(
                name=self._name,
                # No run's files are touched, and if this process is killed, the next sweep clears up.
                link=Witness(self._link, f"{self._root}/run/doctor"),
                report=self._report,
                settings=self._settings,
                profiles=self._profiles,
                blobs=BlobStore(Path(scratch, "blobs")),
            )
            return try_all(self._link, bench, assumptions_of(self._report.facts), self._deadline)
