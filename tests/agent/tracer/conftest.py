import hashlib
import uuid
from dataclasses import dataclass

import pytest
from filelock import FileLock

from testrack.agent.batch import execute
from testrack.agent.execution.process import start
from testrack.agent.tracer.building import WITNESS_FILE, build_with
from testrack.agent.tracer.installing import install
from testrack.agent.tracer.kit import Kit
from testrack.core.vulkan.profile import Profile
from testrack.core.vulkan.tracer import source_digest
from testrack.core.wire.events import Attempt, Trouble
from testrack.core.wire.work import Payload
from tests.agent.tracer.stage import GPU, HOST, SANITIZERS, SCENES, fault_files, shaders
from tests.agent.work import suite_work

STRICT = ("-Wall", "-Wextra", "-Werror")


@pytest.fixture(scope="session")
def strict_kit(pytestconfig):
    """Builds the tracer with warnings as errors, once for all workers and runs."""
    cache = pytestconfig.cache.mkdir("tracer")

    def build(compiler, *flags):
        folder = cache / hashlib.sha256(repr((source_digest(), compiler, flags)).encode()).hexdigest()[:16]
        with FileLock(folder.with_suffix(".lock")):
            if not (folder / "vulkan").exists():
                folder.mkdir(exist_ok=True)
                build_with(compiler, folder, *STRICT, *flags)
        return Kit(layers=(str(folder),), witness=str(folder / WITNESS_FILE))

    return build


@pytest.fixture(scope="session")
def scenes(compile_cpp):
    return lambda *flags: compile_cpp(SCENES, "-lvulkan", "-pthread", "-Wl,-z,now", *flags)


@pytest.fixture
def run_suite(make_target, transport_name, request, compile_cpp, scenes):
    """Runs a suite with these keys beside the scenes. Gives attempts by test, and the troubles."""

    def run(tests, *, files=None, gpu=GPU, target=None, **keys):
        library = compile_cpp(SCENES, "-shared", "-fPIC", "-lvulkan", "-pthread")
        files = {
            "scenes": scenes(),
            "scenes.so": library,
            **shaders(),
            **fault_files(compile_cpp),
            **(files or {}),
        }
        link = request.getfixturevalue(transport_name)
        fields = {
            "link": link if transport_name == "direct" else link.links["swiftshader-1"],
            "facts": HOST.model_copy(
                update={"profile": Profile(gpu=gpu, driver="swiftshader", vulkan="1.3")}
            ),
        }
        workdir = uuid.uuid4().hex
        target = make_target(files, workdir=workdir, **fields | (target or {}))
        payload = Payload(workdir=workdir, bundle=target.blobs.put_bundle(target.bundle), paths=(".",))
        work = suite_work(tuple(tests), name="t", retries=0, **keys).model_copy(update={"payload": payload})
        events = list(execute(target, work))
        attempts = {event.test: event for event in events if isinstance(event, Attempt)}
        return attempts, [event.message for event in events if isinstance(event, Trouble)]

    return run


@pytest.fixture
def transport_name():
    return "swiftshader"


@pytest.fixture
def run_script(run_suite, misbehaving):
    """For a gtest script such as `A.one=@dispatch:a submit,fail`. Gives a list of attempts."""

    def run(script, env=None, **keys):
        tests = [entry.partition("=")[0] for entry in script.split(";")]
        attempts, troubles = run_suite(
            tests, files={"t": misbehaving}, gtest="t", env={"TESTS": script, **(env or {})}, **keys
        )
        return [attempts[test] for test in tests], troubles

    return run


@dataclass
class Played:
    traces: list
    """One for each step."""
    output: bytes
    status: int

    @property
    def trace(self):
        assert self.status == 0, self.output.decode()
        (only,) = self.traces
        return only


@pytest.fixture
def run_traced(make_target, direct, compile_cpp, scenes):
    """Runs a command beside the scenes, with the tracer that users get unless `kit` is given."""

    def run(*argv, env=None, kit=None, files=None, link=direct):
        target = make_target(
            {"scenes": scenes(), **shaders(), **fault_files(compile_cpp), **(files or {})}, link=link
        )
        output, env = b"", {"NODEVICE_SELECT": "1", **(env or {})}  # Or Mesa's layer lies beneath the tracer.
        with start(target, argv, env, timeout_s=60, kit=kit or install(link, target.facts)) as process:
            for data in process.output():
                output += data
                process.watch.turn_to(output.count(b"<step>\n"), is_test=True)
        steps = range(output.count(b"<step>\n") + 1)
        traces = [process.watch.trace(range(step, step + 1)) for step in steps]
        return Played(traces, output.replace(b"<step>\n", b""), process.status)

    return run


@pytest.fixture
def play(run_traced, strict_kit, scenes):
    """Plays each scene as a step, in one process, with the tracer under a sanitizer. Gives their traces."""

    def run(*steps, sanitizer="address", env=None, files=None):
        flags = SANITIZERS[sanitizer]
        files = {"scenes": scenes(*flags), **(files or {})}
        # Drivers are not instrumented, and leave memory behind when they are unloaded.
        options = {"ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "ignore_noninstrumented_modules=1"}
        kit = strict_kit("gcc", "-O1", *flags)
        played = run_traced("./scenes", " . ".join(steps), env=options | (env or {}), kit=kit, files=files)
        assert (played.status, played.output.decode()) == (0, "")
        assert [trace.unobserved for trace in played.traces] == [""] * len(steps)
        return played.traces

    return run
