"""GLSL to SPIR-V with glslc, in parallel, and only where a shader or a file that it includes has changed."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import takewhile
from pathlib import PurePosixPath

from testrack.builder.diagnosis import Excerpt
from testrack.builder.errors import BuildError
from testrack.builder.folder import Folder
from testrack.builder.steps import Steps
from testrack.builder.storing import name_for
from testrack.core.files import signature
from testrack.core.job_file.job import ShaderLibrary
from testrack.core.log import CappedLog
from testrack.core.paths import fits_glob, is_glob, within
from testrack.core.record import Record
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.parts import Tree

STAGES = {
    *(".comp", ".vert", ".frag", ".geom", ".tesc", ".tese", ".mesh", ".task"),
    *(".rgen", ".rint", ".rahit", ".rchit", ".rmiss", ".rcall"),
}
_VERSION = re.compile(rb"#\s*version\s+\d")
_RULE = "testrack-module"


class Compiled(Record):
    inputs: tuple[str, ...]
    """The words of glslc's dependency rule. It does not escape spaces, so some are parts of paths."""
    stamp: str


def find_modules(library: ShaderLibrary, source: Tree, blobs: BlobStore) -> dict[str, str]:
    """By the path of each module, the shader that makes it."""

    def is_shader(name: str) -> bool:
        suffix = posixpath.splitext(name)[1].lower()
        if suffix != ".glsl" or name in source.links:
            return suffix in STAGES
        return bool(_VERSION.search(blobs.path(source.files[name].sha256).read_bytes()))

    modules: dict[str, str] = {}
    for pattern in map(posixpath.normpath, library.sources):
        matches = _matches(pattern, {*source.under([pattern]).files, *source.links})
        blobs.fetch(source.files[name].sha256 for name in matches if name in source.files)
        shaders = [name for name in sorted(matches) if name == pattern or is_shader(name)]
        if not shaders:
            raise BuildError(f"there is no shader at {pattern}")
        for name in shaders:
            stem = re.sub(r"(\.comp)?(\.glsl)?$", "", matches[name], count=1, flags=re.IGNORECASE)
            module = posixpath.normpath(f"{library.out}/{stem}.spv")
            if modules.setdefault(module, name) != name:
                raise BuildError(f"{modules[module]} and {name} would both become {module}; rename one")
    return modules


def _matches(pattern: str, names: set[str]) -> dict[str, str]:
    """The names that a file, folder or glob stands for, each with its path below the pattern's fixed part."""
    if pattern in names:
        return {pattern: posixpath.basename(pattern)}
    parts = PurePosixPath(pattern).parts
    fixed = tuple(takewhile(lambda part: not is_glob(part), parts))
    base = "/".join(fixed) or "."
    below = {name: name.removeprefix(f"{base}/") for name in names if within(name, [base])}
    return {
        name: rest
        for name, rest in below.items()
        if fits_glob(rest.split("/"), parts[len(fixed) :] or ("**",))
    }


class ShaderCompiler:
    def __init__(self, library: ShaderLibrary, names: Iterable[str], steps: Steps) -> None:
        self._steps = steps
        self._options = [
            *(f"-I{folder}" for folder in library.include),
            *(f"-D{name}={value}" for name, value in library.defines.items()),
            *library.flags,
        ]
        self._namesakes = defaultdict(list)
        for name in names:
            self._namesakes[_last_word(name)].append(name)

    def update(self, modules: Mapping[str, str], compiled: dict[str, Compiled]) -> None:
        """Bring the modules up to date, keeping `compiled` true even if a shader fails."""
        folder = Folder(self._steps.root)
        for module, before in list(compiled.items()):
            if module not in modules or before.stamp != self._stamp(module, modules[module], before.inputs):
                del compiled[module]
                folder.remove(module)
        stale = {module: shader for module, shader in modules.items() if module not in compiled}
        folder.make_parents(stale)
        self._steps.note(f"glslc: {len(stale)} of {len(modules)} shaders to compile")
        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            results = pool.map(self._compile, stale.keys(), stale.values())
            for (module, shader), (status, output) in zip(stale.items(), results, strict=True):
                earlier, _, rest = output.partition(f"{_RULE}:".encode())
                rule, _, later = rest.partition(b"\n")
                messages = earlier + later
                self._steps.note(f"glslc {shader}")
                self._steps.log.write(messages)
                excerpt = Excerpt()
                excerpt.write(messages)
                self._steps.check("glslc", status, excerpt)
                if inputs := tuple(rule.decode(errors="replace").split()):
                    compiled[module] = Compiled(inputs=inputs, stamp=self._stamp(module, shader, inputs))
        finally:
            pool.shutdown(cancel_futures=True)

    def _compile(self, module: str, shader: str) -> tuple[int, bytes]:
        output = CappedLog()
        rule = ["-MD", "-MT", _RULE, "-MF", "-"]
        argv = ["glslc", *self._options, *rule, "-o", module, f"./{shader}" if shader[0] == "-" else shader]
        return self._steps.shell.run(argv, self._steps.root, output.write), output.value()

    def _stamp(self, module: str, shader: str, inputs: Iterable[str]) -> str:
        """Files named like an input count too: a new one may come earlier in the include path."""
        namesakes = (name for word in inputs for name in self._namesakes[_last_word(word)])
        signatures = [shader]
        for name in sorted({module, shader, *inputs, *namesakes}):
            with suppress(OSError, ValueError):
                signatures += [name, signature((self._steps.root / name).stat())]
        return name_for(*signatures)


def _last_word(path: str) -> str:
    return re.split(r"\s", path.rpartition("/")[2])[-1]
