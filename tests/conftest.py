"""Fixtures for the real parts: a virtual device, compiled programs, and the installed command."""

import gc
import hashlib
import signal
import subprocess

import pytest
from filelock import FileLock

from testrack.agent.virtual.rack import virtual_devices
from testrack.server.store.database import Store
from tests.end_to_end.desk import REPOSITORY, Desk
from tests.end_to_end.parts import postgres_cluster
from tests.statements import share_compiled_statements

COMPILE_TIMEOUT_S = 240
Desk.starts_warm = True
share_compiled_statements()
# A shell's background job ignores Ctrl-C, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection():
    gc.disable()


def pytest_collection_modifyitems(items):
    """The slowest folder first and the quickest last, so that no worker ends long after the others."""
    places = {"end_to_end": -1, "core": 1}
    items.sort(key=lambda item: places.get(item.nodeid.split("/")[1], 0))


def pytest_collection_finish():
    """What is loaded by now lives to the end, so it is never searched for garbage."""
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


@pytest.fixture(scope="session")
def swiftshader(tmp_path_factory):
    """A rack with one SwiftShader device, shared by the tests of one xdist worker."""
    with virtual_devices({"swiftshader": 1}, tmp_path_factory.mktemp("rack")) as rack:
        yield rack


@pytest.fixture(scope="session")
def compile_cpp(pytestconfig):
    """Compiles a self-contained C++ file, once for all workers and runs. The result must not be changed."""
    cache = pytestconfig.cache.mkdir("cpp")
    compiler = subprocess.check_output(["g++", "--version"])

    def compile_once(source, *flags):
        key = hashlib.sha256(repr((compiler, source.read_bytes(), flags)).encode()).hexdigest()[:16]
        program = cache / key / source.stem
        program.parent.mkdir(exist_ok=True)
        with FileLock(cache / f"{key}.lock"):
            if not program.exists():
                draft = program.with_suffix(".draft")
                command = ["g++", "-std=c++17", source, "-o", draft, *flags]
                subprocess.run(command, check=True, timeout=COMPILE_TIMEOUT_S)
                draft.replace(program)
        return program

    return compile_once


@pytest.fixture
def desk(tmp_path, tmp_path_factory):
    """The test fails if one of its commands reads or deletes a stored file under the write lock."""
    desk, breaches = Desk(tmp_path), tmp_path_factory.mktemp("lock") / "breaches"
    desk.env |= {
        "PYTHONPATH": str(REPOSITORY / "tests/end_to_end/lock_watch"),
        "LOCK_WATCH_FILE": str(breaches),
    }
    yield desk
    desk.kill_commands()
    assert not breaches.exists(), f"under the write lock: {breaches.read_text()[:4000]}"


@pytest.fixture(scope="session")
def postgres():
    """One cluster for the tests of an xdist worker. Each takes a `new_database()`."""
    with postgres_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def migrated(postgres, tmp_path_factory):
    """Copying it is several times quicker than the migrations."""
    Store(tmp_path_factory.mktemp("migrated"), url := postgres.new_database()).close()
    return url


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """The setting `database`, for a test that must pass on both."""
    if request.param == "sqlite":
        return None
    return request.getfixturevalue("postgres").new_database(like=request.getfixturevalue("migrated"))
