"""A change with its fix taken out, and what a test's behaviour on both proves."""

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from testrack.builder.folder import contents
from testrack.core.job_file.patterns import matches
from testrack.core.paths import parents
from testrack.core.storage.bundle import Bundle, File
from testrack.messages.answers import Behaviour, ProofEnding, Trial

# In the name of a file or of a folder above it: tests, test_data, add_test.cpp, AddTest.java, conftest.py.
_TEST_NAME = re.compile(
    r"(?:^|[/_.-])(?:(?i:(?:unit|conf|g)?test(?:s|ing|data)?)(?:$|[/_.-])|[Tt]est[A-Z])|[a-z0-9]Tests?[/.]"
)
_WITHOUT_FIX = {
    Behaviour.FAILS: ProofEnding.PROVEN,
    Behaviour.PASSES: ProofEnding.PASSES_BOTH_WAYS,
    Behaviour.IS_SKIPPED: ProofEnding.SKIPPED,
    Behaviour.DOES_NOT_BUILD: ProofEnding.DOES_NOT_BUILD_WITHOUT_FIX,
}


class Unfixed(NamedTuple):
    tree: Bundle
    kept: tuple[str, ...]
    taken_out: tuple[str, ...]


def is_kept(path: str, keep: Sequence[str]) -> bool:
    """A glob may name a file or a folder, by its whole path or by its end."""
    if not keep:
        return _TEST_NAME.search(path) is not None
    globs = [posixpath.normpath(glob.strip()).replace("**/", "*") for glob in keep]
    return any(matches(f"/{name}", f"*/{glob}") for glob in globs for name in (path, *parents(path)))


def take_out_fix(base: Bundle, change: Bundle, keep: Sequence[str]) -> Unfixed:
    """The base, with the kept files as the change has them: added, altered or removed."""
    old, new = contents(base), contents(change)
    changed = sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
    kept = {name for name in changed if is_kept(name, keep)}
    added = {name: new[name] for name in kept if name in new}
    folders = {folder for name in added for folder in parents(name)}
    entries = added | {
        name: content
        for name, content in old.items()
        if name not in kept and name not in folders and added.keys().isdisjoint(parents(name))
    }
    tree = Bundle(
        files={name: content for name, content in entries.items() if isinstance(content, File)},
        links={name: content for name, content in entries.items() if isinstance(content, str)},
    )
    return Unfixed(tree, tuple(sorted(kept)), tuple(name for name in changed if name not in kept))


def ending(without_fix: Trial, with_fix: Trial) -> ProofEnding:
    before, after = without_fix.behaviour, with_fix.behaviour
    if Behaviour.FLAKES in (before, after):
        return ProofEnding.FLAKY
    if after is Behaviour.FAILS:
        return ProofEnding.FAILS_BOTH_WAYS if before is Behaviour.FAILS else ProofEnding.FAILS_WITH_FIX
    if Behaviour.FARM_TROUBLE in (before, after):
        return ProofEnding.FARM_TROUBLE
    if after is not Behaviour.PASSES:
        return ProofEnding.SKIPPED if after is Behaviour.IS_SKIPPED else ProofEnding.DOES_NOT_RUN_WITH_FIX
    return _WITHOUT_FIX.get(before, ProofEnding.DOES_NOT_RUN_WITHOUT_FIX)
