"""The folder in which one job's build is kept from run to run, and the rules for what may be reused."""

import os
import posixpath
import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from testrack.builder.cmake import BuildTree, build_stage
from testrack.builder.errors import BuildError
from testrack.builder.folder import Folder, Placed, Synced, erase, make_folder
from testrack.builder.gathering import Gathered
from testrack.builder.outputs import collect
from testrack.builder.plan import Plan
from testrack.builder.shaders import Compiled, ShaderCompiler, find_modules
from testrack.builder.shell import Shell, kill_strays
from testrack.builder.shims import place_tools
from testrack.builder.steps import Steps
from testrack.builder.tree import expand
from testrack.core.errors import InputError
from testrack.core.files import sync_file_system, write_whole
from testrack.core.log import CappedLog
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle
from testrack.core.storage.parts import Tree

_CODE_SUFFIXES = {
    *(".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hh", ".hpp", ".inc", ".inl", ".S"),
    *(".glsl", ".glslh", ".comp", ".vert", ".frag"),
}
# Their exit status accounts for their targets. A script's does not.
_BUILD_TOOLS = {"make", "gmake", "ninja", "cmake", "meson", "bazel", "buck2", "cargo", "ndk-build"}
# CMake, make or the linker misread other characters in a path. Names with a leading dot are Testrack's.
_PLAIN_NAME = re.compile(r"\w([\w.+@ -]*[\w.+@-])?")
_NAME_LIMIT_BYTES = 128


def folder_name(source_name: str) -> str:
    """What the copy of a source is called. The name comes from whoever submits the job."""
    is_plain = _PLAIN_NAME.fullmatch(source_name) and len(source_name.encode()) <= _NAME_LIMIT_BYTES
    return source_name if is_plain else "source"


class _State(BaseModel):
    """What is known of the folder. It is on disk only between builds, so a killed build leaves none."""

    model_config = ConfigDict(defer_build=True)

    setup: str = ""
    placed: dict[str, Placed] = {}
    shaders: dict[str, Compiled] = {}
    cleared: set[str] = set()
    """Outputs that were removed for the build to make again."""
    scripted: set[str] = set()
    """Outputs that a script wrote."""
    outputs: dict[str, str] = {}
    """The signatures of the last build's outputs."""
    bundles: dict[str, str] = {}
    """The last build's key and bundle, if it succeeded."""

    def names(self) -> list[str]:
        return [name for part in self.placed.values() for name in part.names]

    def kept(self) -> set[str]:
        """What is no output, wherever it lies."""
        return {*self.names(), *self.shaders}


class IncrementalBuild:
    """Steps may write under `work`; what Testrack relies on lies beside it."""

    def __init__(self, path: Path, source_name: str, blobs: BlobStore) -> None:
        self.path = path
        self.work = path / "work"
        self.root = self.work / folder_name(source_name)
        self._blobs = blobs
        self._state_file = path / "state.json"

    @cached_property
    def _last(self) -> _State:
        """Ask only with the folder's lock."""
        try:
            return _State.model_validate_json(self._state_file.read_bytes())
        except (FileNotFoundError, ValidationError):
            return _State()

    def last_bundle(self, key: str) -> str | None:
        """For a build that waited for its twin: the server hears of the twin only after the lock is free."""
        bundle = self._last.bundles.get(key)
        if not bundle or self._blobs.missing([bundle]):
            return None
        return bundle

    def discard(self) -> None:
        """For a folder whose files may be cut short. It also gives a full disk some room."""
        self._state_file.unlink(missing_ok=True)
        erase(self.work)

    def build(self, plan: Plan, key: str, source: Tree, shell: Shell, log: CappedLog) -> str:
        """The digest of the outputs."""
        state = self._last
        del self._last
        self._state_file.unlink(missing_ok=True)
        kill_strays(self.work)
        # CMake and make do not notice a new compiler or environment.
        if state.setup != plan.setup:
            erase(self.work)
            state = _State(setup=plan.setup)
        steps = Steps(plan, self._equip(plan, shell), self.root, log)
        try:
            trees = self._update(steps, source, state)
            lost = [name for name in state.cleared if not os.path.lexists(self.root / name)]
            outputs = None if lost else collect(steps, trees)
            bundle = outputs and self._blobs.put_bundle(self._stored(outputs))
        except BuildError:
            self._remember(state)
            raise
        if not (outputs and bundle):
            # Either its target is gone, or a stamp file says that it need not be made again.
            steps.note(f"{min(lost)} was not made again; building from scratch to be sure")
            return self.build(plan, key, source, shell, log)
        state.cleared, state.bundles = set(), {key: bundle}
        # Other data that CMake wrote for CTest's tests is CMake's to keep fresh.
        code = [*outputs.binaries, *(name for name in outputs.files if name.lower().endswith(".spv"))]
        made = (name for name in code if name not in source.files)
        state.outputs = Folder(self.root).signatures([*self._named(plan), *made])
        self._remember(state)
        return bundle

    def _stored(self, outputs: Gathered) -> Bundle:
        try:
            return outputs.stored(self._blobs, self.path / "hashes")
        except InputError as error:
            raise BuildError(f"an output cannot be used: {error}") from error

    def _named(self, plan: Plan) -> list[str]:
        """The paths that suites get, as far as the job names them."""
        return [*plan.build.outputs, *(name for path in plan.wants.paths for name in expand(self.root, path))]

    def _remember(self, state: _State) -> None:
        """After a power cut, a build tool would take an empty file for one that is up to date."""
        sync_file_system(self.work)
        write_whole(self._state_file, state.model_dump_json())

    def _equip(self, plan: Plan, shell: Shell) -> Shell:
        self.path.mkdir(exist_ok=True)
        make_folder(self.work)
        place_tools(self.work, plan.programs)
        return replace(shell, env=plan.env, writable=self.work)

    def _update(self, steps: Steps, source: Tree, state: _State) -> list[BuildTree]:
        is_untouched = state.outputs == Folder(self.root).signatures(state.outputs)
        has_succeeded, state.bundles = bool(state.bundles), {}
        make_folder(self.root)
        synced = Folder(self.root).sync(source, state.placed, self._blobs, steps.shell.deadline)
        state.placed = synced.placed
        if has_succeeded and is_untouched and _only_code_changed(synced):
            # A script can fail in silence, and so leave its last output in place.
            state.cleared |= Folder(self.root).clear(state.scripted, keep=state.kept())
            trees = self._follow(steps, source, state)
            if not steps.ignored_error:
                return trees
            steps.note("a step went on after an error, so an old output may have stayed; making them again")
        self._clear_outputs(steps.plan, state)
        return self._follow(steps, source, state)

    def _clear_outputs(self, plan: Plan, state: _State) -> None:
        state.cleared |= Folder(self.root).clear([*self._named(plan), *state.outputs], keep=state.kept())
        for stage in plan.stages:
            # The cache would keep an option's old default, and a variable that the preset has dropped.
            cache = stage.binary_dir / "CMakeCache.txt"
            Folder(self.work).remove(str(cache.relative_to(self.work)))

    def _follow(self, steps: Steps, source: Tree, state: _State) -> list[BuildTree]:
        build = steps.plan.build
        try:
            if build.shaders:
                modules = find_modules(build.shaders, source, self._blobs)
                ShaderCompiler(build.shaders, state.names(), steps).update(modules, state.shaders)
            trees = [build_stage(stage, steps) for stage in steps.plan.stages]
            if build.command:
                state.scripted = self._run_command(steps)
            return trees
        finally:
            kill_strays(self.work)

    def _run_command(self, steps: Steps) -> set[str]:
        """The outputs that it wrote, if it is a script."""
        build, folder = steps.plan.build, Folder(self.root)
        before = folder.signatures(self._named(steps.plan))
        steps.run(build.command, self.root)
        if posixpath.basename(build.command[0]) in _BUILD_TOOLS:
            return set()
        after = folder.signatures(self._named(steps.plan))
        return {name for name in after if after[name] != before.get(name)}


def _only_code_changed(synced: Synced) -> bool:
    """Compiled code cannot take a target away. A removal or any other file might."""
    return not synced.removed and all(
        posixpath.splitext(name)[1] in _CODE_SUFFIXES for name in synced.changed
    )
