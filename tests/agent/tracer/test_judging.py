import hashlib
import struct
from collections import Counter

import pytest

from testrack.agent.tracer.judging import requiring_work, with_trace
from testrack.agent.tracer.naming import ModuleNames
from testrack.agent.tracer.trace import Module, Trace
from testrack.core.job_file.kinds import read_suite
from testrack.core.outcomes import Cause, Outcome
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle, File
from testrack.core.vulkan.instructions import body_hash
from testrack.core.vulkan.profile import Profile
from testrack.core.wire.events import Attempt
from tests.core.vulkan.shaders import compiled, int8
from tests.core.vulkan.test_spirv import binary

GPU = "Plain GPU"
PROFILE = Profile(gpu=GPU, driver="plain", vulkan="1.1")


def module(code):
    (id_bound,) = struct.unpack_from("<I", code, 12)
    return Module(hashlib.sha256(code).hexdigest(), len(code), id_bound, body_hash(memoryview(code)))


@pytest.fixture
def names(tmp_path):
    def make(files=(), listed=()):
        blobs = BlobStore(tmp_path / "blobs")
        stored = {name: File(sha256=blobs.put([data]), size=len(data)) for name, data in dict(files).items()}
        return ModuleNames(Bundle(files=stored), Bundle(files=stored), listed, blobs)

    return make


def traced(names, outcome=Outcome.PASSED, **seen):
    return with_trace(Attempt(test="A.one", outcome=outcome), Trace(**seen), names, PROFILE)


def test_a_module_has_the_names_of_the_shader_table_or_else_of_what_holds_it(names, tmp_path):
    app = binary(tmp_path, {"add": compiled(), "quantize": int8()})
    files = {"app": app, "spv/add.spv": compiled(), "spv/twin.spv": compiled(), "copy.spv": compiled()}
    add, quantize, made = module(compiled()), module(int8()), module(compiled("data[0] = 7;"))
    assert names(files, ["spv"]).of(add).names == ("spv/add.spv", "spv/twin.spv")
    assert names(files, ["app", "copy.spv"]).of(add).names == ("copy.spv", "app@add")
    assert names(files).of(add).names == ("copy.spv", "spv/add.spv", "spv/twin.spv")
    assert names(files, ["spv"]).of(quantize).names == ("app@quantize",)
    assert names(files, ["spv"]).of(made) == ((f"sha256:{made.sha256[:12]}",), None)


def test_a_module_that_gains_a_declaration_as_it_is_loaded_keeps_its_name(names, tmp_path):
    def patched(code):
        return code[:20] + struct.pack("<HHI", 17, 2, 0) + code[20:]  # OpCapability Matrix

    add, quantize = module(patched(compiled())), module(patched(int8()))
    files = {"app": binary(tmp_path, {"quantize": int8()}), "add.spv": compiled(), "empty.spv": b""}
    assert names(files).of(add).names == ("add.spv",)
    assert names(files).of(quantize).names == ("app@quantize",)
    assert "Int8" in names(files).of(quantize).needs.capabilities
    assert names(files | {"like.spv": patched(patched(compiled()))}).of(add).names[0].startswith("sha256:")


def test_a_module_that_the_device_does_not_support_is_flagged_and_fails_nothing(names):
    modules = Counter({module(int8()): 2, module(compiled()): 1})
    files = {"q.spv": int8(), "add.spv": compiled()}
    attempt = traced(names(files), submissions=Counter({GPU: 1}), modules=modules)
    assert (attempt.outcome, attempt.gpu_use.shader_counts) == (Outcome.PASSED, {"add.spv": 1, "q.spv": 2})
    assert [*attempt.gpu_use.unsupported] == ["q.spv"]
    assert "Int8" in attempt.gpu_use.unsupported["q.spv"]


@pytest.mark.parametrize("outcome", [Outcome.PASSED, Outcome.SKIPPED])
def test_work_on_another_gpu_is_never_a_pass(names, outcome):
    attempt = traced(names(), outcome, submissions=Counter({GPU: 3, "llvmpipe": 1}))
    assert (attempt.outcome, attempt.cause) == (Outcome.FAILED, Cause.OTHER_GPU)
    assert attempt.message == f"It submitted work to llvmpipe, and this device's GPU is {GPU}."


@pytest.mark.parametrize(
    ("trace", "seen", "complaint"),
    [
        ({"submissions": Counter({GPU: 1}), "unobserved": "a child hid"}, "work", None),
        ({"called": {GPU}}, "device", "submitted nothing"),
        ({"has_instance": True}, "nothing", "used no Vulkan device"),
        ({"called": {GPU}, "unobserved": "a child hid"}, "unobserved", "could not be watched: a child hid"),
    ],
)
def test_uses_gpu_is_met_only_by_work_that_was_seen(names, trace, seen, complaint):
    attempt = traced(names(), **trace)
    assert attempt.gpu_use.seen == seen
    assert requiring_work(attempt, ["B.*"]) == attempt
    judged = requiring_work(attempt, ["A.*"])
    assert judged.cause == (complaint and Cause.NO_GPU_WORK)
    assert (complaint or "") in judged.message


def test_uses_gpu_leaves_a_skip_alone(names):
    assert requiring_work(traced(names(), Outcome.SKIPPED), ["*"]).outcome is Outcome.SKIPPED


@pytest.mark.parametrize(
    ("typed", "patterns"), [("true", ("*",)), ("No", ()), ("A.*", ("A.*",)), (["true"], ("true",))]
)
def test_uses_gpu_is_read_as_it_is_typed_in_a_job_file(typed, patterns):
    assert read_suite({"gtest": "t", "uses_gpu": typed}).uses_gpu == patterns
