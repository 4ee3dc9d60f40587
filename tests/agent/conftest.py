"""A target on the shared virtual device, with files deployed."""

import uuid
from pathlib import Path

import pytest

from testrack.agent.adb.link import Link
from testrack.agent.batch import execute
from testrack.agent.deploy.transfer import deploy
from testrack.agent.execution.runner import Target
from testrack.agent.virtual.offer import direct_devices
from testrack.core.devices import Facts
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle, File
from testrack.core.wire.work import Order, Payload
from tests.agent.work import suite_work
from tests.end_to_end.desk import SCRIPTED_GTEST

STORAGE_LIMIT_BYTES = 1 << 30


@pytest.fixture(scope="session")
def direct(tmp_path_factory):
    """The link of a SwiftShader device without adb."""
    with direct_devices({"swiftshader": 1}, tmp_path_factory.mktemp("direct")) as links:
        yield links["swiftshader-1"]


@pytest.fixture(params=["adb", "direct"])
def transport(request):
    if request.param == "direct":
        return request.getfixturevalue("direct")
    return request.getfixturevalue("swiftshader").links["swiftshader-1"]


@pytest.fixture
def make_target(swiftshader, tmp_path):
    """Deploys files, given as bytes or paths, into a new folder. Keywords replace the target's fields."""

    def make(files=None, *, rack=swiftshader, link=None, workdir=None, **fields):
        blobs = BlobStore(tmp_path / "blobs")
        stored = {}
        for name, content in (files or {}).items():
            data = content.read_bytes() if isinstance(content, Path) else content
            stored[name] = File(sha256=blobs.put([data]), size=len(data), executable=True)
        payload = Payload(
            workdir=workdir or uuid.uuid4().hex, bundle=blobs.put_bundle(Bundle(files=stored)), paths=(".",)
        )
        link = link or Link(rack.adb_port, rack.devices[0].serial)
        deployed = deploy(link, payload, blobs, limit_bytes=STORAGE_LIMIT_BYTES)
        defaults = {
            "facts": Facts(platform="linux-x86_64", abis=("x86_64",)),
            "order": lambda: Order.CONTINUE,
            "check": lambda: None,
        }
        fields = defaults | fields
        return Target(link=link, folder=deployed.folder, bundle=deployed.bundle, blobs=blobs, **fields)

    return make


@pytest.fixture(scope="session")
def misbehaving(compile_cpp):
    return compile_cpp(SCRIPTED_GTEST, "-lgtest", "-pthread")


@pytest.fixture
def run_gtest(make_target, misbehaving):
    """Runs the tests of a script such as `A.one=pass;A.two=segv`. Gives the events, as they come."""

    def run(script, *, only=None, hooks=None, target=None, **work):
        tests = only or tuple(entry.partition("=")[0] for entry in script.split(";"))
        env = {"TESTS": script, **(hooks or {})}
        deployed = make_target({"t": misbehaving}, **target or {})
        return execute(deployed, suite_work(tests, gtest="t", env=env, **work))

    return run
