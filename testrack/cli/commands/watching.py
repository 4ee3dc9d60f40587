"""`testrack run --watch`: a new run whenever what would be submitted changes."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NoReturn

import watchfiles

from testrack.cli.connecting import Farm
from testrack.cli.following import submit_and_follow
from testrack.cli.options import say
from testrack.core.errors import InputError, TestrackError
from testrack.core.home import home
from testrack.messages.submission import Submission
from testrack.reports.folder import check_folder, clear_folder

Prepare = Callable[[], tuple[Submission, list[Path]]]
"""Gives the submission as the files now are, and the places that it comes from."""

_QUIET_MS = 10
"""A save is taken to be whole after this long without a write. If it was not, the rest starts a new run."""


def keep_running(farm: Farm, prepare: Prepare, out: Path) -> NoReturn:
    check_folder(out)
    first, places = prepare()
    if first.source.kind != "snapshot":
        raise InputError("--watch needs a source that is a folder, and this job's is a repository")
    with farm.opened() as client, ExitStack() as watchers:
        tree = _Tree(prepare, watchers, ignored=[home().resolve(), out.resolve()])
        tree.watch(places)
        while True:
            if submission := tree.take():
                clear_folder(out)
                submit_and_follow(client, submission, out, tree.has_changed)
            if not tree.has_changed():
                say("\nWatching for changes. Ctrl-C ends it.")
            while not tree.has_changed():
                tree.touched.wait()


class _Tree:
    """What the files make of the job: a submission, or the reason why they make none."""

    def __init__(self, prepare: Prepare, watchers: ExitStack, ignored: Sequence[Path]) -> None:
        self.touched = threading.Event()
        self._prepare, self._watchers, self._ignored = prepare, watchers, ignored
        self._watched: set[Path] = set()
        self._now: Submission | str = ""
        self._taken: Submission | str = ""

    def watch(self, places: Sequence[Path]) -> None:
        if new := set(places) - self._watched:
            self._watchers.enter_context(_watching(sorted(new), self._ignored, self.touched))
            self._watched |= new
            self.touched.set()  # They may have changed before the watch began.

    def has_changed(self) -> bool:
        while self.touched.is_set():
            self.touched.clear()
            try:
                self._now, places = self._prepare()
                self.watch(places)
            except (TestrackError, OSError) as error:  # A job is half edited, or a program half linked.
                self._now = str(error)
            if self._now != self._taken:
                break
        return self._now != self._taken

    def take(self) -> Submission | None:
        self.has_changed()
        self._taken = self._now
        if isinstance(self._taken, str):
            say(self._taken)
            return None
        return self._taken


@contextmanager
def _watching(places: Sequence[Path], ignored: Sequence[Path], touched: threading.Event) -> Iterator[None]:
    """A file is watched through its folder, since editors and linkers replace it."""
    stop = threading.Event()
    ignored = [each for each in ignored if not any(place.is_relative_to(each) for place in places)]

    def matters(_: object, name: str) -> bool:
        path = Path(name)
        is_ignored = ".git" in path.parts or any(map(path.is_relative_to, ignored))
        return any(map(path.is_relative_to, places)) and not is_ignored

    def follow(bursts: Iterator[set[object]]) -> None:
        for _ in filter(None, bursts):
            touched.set()

    folders = {place for place in places if place.is_dir()}
    parents = {place.parent for place in places if place not in folders}
    with ExitStack() as threads:
        for paths in filter(None, (folders, parents)):
            bursts = watchfiles.watch(
                *paths,
                watch_filter=matters,
                step=_QUIET_MS,
                stop_event=stop,
                rust_timeout=_QUIET_MS,
                yield_on_timeout=True,
                recursive=paths is folders,
                ignore_permission_denied=True,
            )
            try:
                next(bursts)  # Only this begins the watch.
            except OSError as error:
                raise InputError(f"the job's files cannot be watched: {error}") from None
            (thread := threading.Thread(target=follow, args=[bursts], name="watcher", daemon=True)).start()
            threads.callback(thread.join)
            threads.callback(stop.set)
        yield
