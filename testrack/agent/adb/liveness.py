"""Telling a quiet script from a frozen device, whose connections stay open."""

import threading
from collections.abc import Callable

from testrack.agent.adb.connection import NoAnswerError
from testrack.core.clock import awake

QUIET_S = 4
PING_TIMEOUT_S = 15


class Liveness:
    """`ping` asks the device on another connection, and raises `NoAnswerError` if it gets none."""

    def __init__(self, ping: Callable[[], None]) -> None:
        self._ping = ping
        self._heard_at = awake()
        self._pinging: threading.Thread | None = None
        self._unanswered: tuple[float, NoAnswerError] | None = None
        """When the last ping that got no answer was sent."""

    def heard(self) -> None:
        self._heard_at = awake()

    def check(self) -> None:
        """Call while the script is silent. It never waits, so that its caller can still be told to stop."""
        if self._unanswered and self._unanswered[0] > self._heard_at:
            raise self._unanswered[1]
        if awake() - self._heard_at >= QUIET_S and not (self._pinging and self._pinging.is_alive()):
            self._pinging = threading.Thread(target=self._ask, name="ping", daemon=True)
            self._pinging.start()

    def _ask(self) -> None:
        sent_at = awake()
        try:
            self._ping()
        except NoAnswerError as error:
            self._unanswered = (sent_at, error)
            return
        except Exception:  # A refusal is an answer. If the device is gone, the script's own connection tells.
            pass
        self.heard()
