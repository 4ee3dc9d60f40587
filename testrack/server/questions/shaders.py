"""The shaders that a change alters or adds, and that none of its tests used."""

from collections.abc import Mapping
from contextlib import suppress

from testrack.core.errors import TestrackError
from testrack.server.runs.modules import modules_at
from testrack.server.runs.recording.gpu_use import unused_shaders
from testrack.server.store.database import Transaction
from testrack.server.store.schema.runs import Group, Run


def untested_shaders(db: Transaction, run: Run, twins: Mapping[Group, Group]) -> tuple[str, ...]:
    """`twins` has each group's pass on the base. Modules are compared by content, since names can shift."""
    unused = set(unused_shaders(db, run))
    changed: set[str] = set()
    for group, twin in twins.items() if unused else ():
        paths = [path for path in group.spec.shader_paths if path in twin.spec.shader_paths]
        with suppress(TestrackError, FileNotFoundError):  # An old pass's files may have been tidied away.
            before = {module.sha256 for module in modules_at(db.store, twin.plan.payload, paths).values()}
            now = modules_at(db.store, group.plan.payload, paths)
            changed |= {name for name, module in now.items() if module.sha256 not in before}
    return tuple(sorted(changed & unused))
