"""What the holder of a device may ask and say about its health."""

import time
from collections.abc import Callable

from testrack.agent.errors import DisconnectedError
from testrack.agent.health import fitness
from testrack.agent.health.checkup import Checkup
from testrack.agent.health.probe import probe, probe_vitals
from testrack.core.devices import Facts, Health, State


class HeldDevice:
    """A device, for the length of one hold."""

    def __init__(self, checkup: Checkup, facts: Facts, publish: Callable[[Health], None]) -> None:
        self.link = checkup.link
        self.facts = facts
        self._checkup = checkup
        self._publish = publish

    def reason_to_stop(self) -> str | None:
        """Asked between batches. None while the device is fit for more."""
        self._refresh()
        if self._checkup.suspicion:
            return self._checkup.suspicion
        rest = self._checkup.needs_rest()
        state = State.WAITING if rest else State.READY
        health = self._checkup.drained() or self._checkup.health(state, rest or "")
        self._publish(health)
        return health.reason or None

    def is_hot(self) -> bool:
        """Whether timings taken now should be discarded."""
        self._refresh()
        return fitness.is_hot(self._checkup.vitals, self._checkup.settings)

    def check(self) -> None:
        """After a test lost the GPU: raises unless the canary still passes."""
        if failure := self._checkup.canary(probe(self.link)):
            raise DisconnectedError(f"after a lost GPU, the canary failed: {failure}")

    def fault(self, reason: str) -> None:
        """Have the device recovered, and tried by the canary, once this hold ends."""
        self._checkup.suspicion = reason
        self._publish(self._checkup.health(State.WAITING, f"recovering: {reason}"))

    def _refresh(self) -> None:
        checkup = self._checkup
        due = time.monotonic() - checkup.vitals.taken_at >= checkup.settings.check_every
        if due and self.facts.api is not None and not checkup.suspicion:
            try:
                checkup.vitals = probe_vitals(self.link)
            except DisconnectedError as error:
                self.fault(str(error))
