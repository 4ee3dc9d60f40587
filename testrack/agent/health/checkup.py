"""Decides one device's state, a look at a time, and takes the next step of its recovery."""

from collections.abc import Callable

from testrack.agent.errors import DisconnectedError
from testrack.agent.health import fitness, recovery
from testrack.agent.health.lock import DeviceLock, why_drained
from testrack.agent.health.presence import Presence, is_virtual
from testrack.agent.health.probe import Report, Vitals, probe
from testrack.agent.health.profiles import Profiles
from testrack.agent.health.settings import DeviceOverride, DeviceSettings
from testrack.agent.transport import Transport
from testrack.core.clock import awake
from testrack.core.devices import Facts, Health, State
from testrack.core.errors import TestrackError

_IN_USE = "in use by another Testrack process, or under another serial"


class Checkup:
    """For one thread at a time. It never sleeps: whoever calls `examine` sets the pace."""

    def __init__(
        self,
        name: str,
        link: Transport,
        settings: DeviceSettings,
        profiles: Profiles,
        *,
        read_only: bool,
        has_turn: Callable[[], bool],
    ) -> None:
        self.name = name
        self.link = link
        self.settings = settings
        self.facts: Facts | None = None
        self.vitals = Vitals()
        self.suspicion: str | None = None
        """Why the device must pass the canary before it is used again."""
        self._profiles = profiles
        self._read_only = read_only
        self._has_turn = has_turn
        self._presence = Presence(link, settings)
        self._claim = DeviceLock()
        self._resting_since: float | None = None
        self._quarantined = False
        self._rebooted = False

    def examine(self) -> Health:
        try:
            absence = self._presence.absence()
            if absence is None:
                return self._examine_online()
        except DisconnectedError as error:
            absence = self._presence.lost(error)
        except (TestrackError, OSError) as error:
            return Health(state=State.UNUSABLE, reason=str(error))
        except (
            Exception
        ) as error:  # It would end the device's thread, and leave it in its last state for ever.
            return Health(state=State.UNUSABLE, reason=f"its checkup failed: {error!r}")
        if self.facts:
            self.suspicion = self.suspicion or "it was disconnected"
        return absence

    def health(self, state: State, reason: str = "") -> Health:
        return Health(
            state=state,
            reason=reason,
            battery_percent=self.vitals.battery_percent,
            temperature_c=self.vitals.temperature_c,
            storage_free_bytes=self.vitals.storage_free_bytes,
        )

    def needs_rest(self) -> str | None:
        reason = fitness.needs_rest(self.vitals, self.settings, resting=self._resting_since is not None)
        self._resting_since = (self._resting_since or awake()) if reason else None
        return reason

    def drained(self) -> Health | None:
        serial = self.link.serial
        if (reason := why_drained(serial)) is None:
            return None
        return self.health(State.UNUSABLE, f"drained ({reason}) until `testrack devices release {serial}`")

    def release(self) -> None:
        self._claim.release()

    def _examine_online(self) -> Health:
        report = probe(self.link)
        self.vitals = report.vitals
        self._presence.found()
        obstacle = self._obstacle(report)
        if self._read_only:
            self._claim.release()
        self._learn_facts(report, obstacle)
        if obstacle or self._read_only or self.suspicion is None:
            return obstacle or self._rest() or self.health(State.READY)
        recovery.sweep(self.link)  # Before any rest: a leftover may be what heats the device.
        return self._rest() or self._try_canary(report)

    def _learn_facts(self, report: Report, obstacle: Health | None) -> None:
        may_ask = not (obstacle or report.vitals.booting)
        profile = self._profiles.of(self.name, self.link, report, may_ask=may_ask)
        can_ask_later = obstacle.state is State.WAITING if obstacle else report.vitals.booting
        # Until then, a run would take the device for one without a GPU.
        if profile or not can_ask_later:
            labels = self.settings.overrides.get(self.name, DeviceOverride()).labels
            self.facts = report.facts.model_copy(update={"labels": labels, "profile": profile})

    def _obstacle(self, report: Report) -> Health | None:
        if reason := fitness.too_old(report.facts):
            return self.health(State.UNUSABLE, reason)
        if drained := self.drained():
            return drained
        identity = report.hardware_serial or self.link.serial
        if is_virtual(identity) or (self._has_turn() and self._claim.take(identity)):
            return None
        return self.health(State.WAITING, _IN_USE)

    def _rest(self) -> Health | None:
        reason = self.needs_rest()
        if reason is None or self._resting_since is None:
            return None
        if awake() - self._resting_since > self.settings.max_wait:
            self._quarantined = True
            self.suspicion = self.suspicion or "it rested too long"
            reason = f"after {self.settings.max_wait:g} s, still {reason}"
        return self.health(State.QUARANTINED if self._quarantined else State.WAITING, reason)

    def canary(self, report: Report) -> str | None:
        ask_gpu = self._profiles.driver_has_answered(self.name, report)
        return recovery.canary(self.link, report.facts, self.settings.canary, ask_gpu=ask_gpu)

    def _try_canary(self, report: Report) -> Health:
        failure = self.canary(report)
        if failure is None:
            self.suspicion, self._quarantined, self._rebooted = None, False, False
            return self.health(State.READY)
        reason = f"{self.suspicion}; the canary fails: {failure}"
        if self.settings.allow_reboot and report.facts.api is not None and not self._rebooted:
            self._rebooted = True
            self._presence.rebooting()
            recovery.reboot(self.link)
            return self.health(State.WAITING, f"rebooting: {reason}")
        self._quarantined = True
        return self.health(State.QUARANTINED, reason)
