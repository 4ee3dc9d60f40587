"""The steps of scheduled runs and of pull requests' runs, each in their order."""

from collections.abc import Iterator
from functools import partial

from testrack.farm.periodic import Periodic
from testrack.farm.settings import Settings
from testrack.server.store.database import Store
from testrack.server.triggers.github import publishing, starting
from testrack.server.triggers.github.client import GitHub
from testrack.server.triggers.nightly import firing, reporting
from testrack.server.triggers.outbox.queue import Handler, work_off

_PAUSE_S = 1
_CLOCK_PAUSE_S = 10


def unattended_work(settings: Settings, store: Store) -> Iterator[Periodic]:
    if settings.schedules:
        tick = partial(firing.tick, store, settings.schedules)
        yield Periodic("following the schedules", _CLOCK_PAUSE_S, tick)
    for kind, handler in _handlers(settings, store):
        yield Periodic(kind, _PAUSE_S, partial(work_off, store, kind, handler))


def _handlers(settings: Settings, store: Store) -> Iterator[tuple[str, Handler]]:
    if settings.schedules:
        yield firing.START, partial(firing.start, store, settings.schedules)
        yield reporting.COMPARE, partial(reporting.compare, store, settings.schedules)
        yield reporting.BISECTED, partial(reporting.take_answer, store)
        yield reporting.SEND, partial(reporting.send, store, settings.nightly_webhook, settings.url)
    if settings.github:
        github = GitHub(settings.github)
        yield starting.CONSIDER, partial(starting.consider, store, settings.github, github)
        yield publishing.ENDED, partial(publishing.note_end, store)
        yield publishing.STATUS, partial(publishing.send_status, store, github, settings.url)
        yield publishing.COMMENT, partial(publishing.send_comment, store, github, settings.url)
