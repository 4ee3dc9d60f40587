import random
import re
import struct

import pytest

from testrack.core.errors import InputError
from testrack.core.vulkan.instructions import MalformedModuleError
from testrack.core.vulkan.spirv import read_module, read_modules
from tests.core.vulkan.shaders import assembled, compiled, int8, tool


def with_word(module, index, word):
    return module[: index * 4] + struct.pack("<I", word) + module[index * 4 + 4 :]


@pytest.mark.parametrize(
    ("body", "extension", "vulkan"),
    [
        ("data[0] = 1;", None, "1.0"),
        ("data[0] = int(double(data[1]) * 0.1LF);", None, "1.3"),
        ("data[0] = subgroupAdd(data[1]);", "GL_KHR_shader_subgroup_arithmetic", "1.1"),
        ("data[0] = int(float16_t(data[1]));", "GL_EXT_shader_explicit_arithmetic_types", "1.2"),
        ("data[0] = int(clock2x32ARB().x);", "GL_ARB_shader_clock", "1.1"),
    ],
)
def test_the_reader_agrees_with_spirv_dis(body, extension, vulkan):
    module = compiled(body, extension, "local_size_x = 8, local_size_y = 4", vulkan)
    listing = tool("spirv-dis", "-", stdin=module).decode()

    needs = read_module("a.spv", module)

    assert f"; Version: {needs.spirv}\n" in listing
    assert set(needs.capabilities) == {*re.findall(r"OpCapability (\w+)", listing), "Matrix"}
    assert set(needs.extensions) == set(re.findall(r'OpExtension "(\w+)"', listing))
    assert needs.workgroups == ((8, 4, 1),)


def test_capabilities_bring_those_they_imply_through_any_number_of_steps():
    needs = read_module("a.spv", assembled("OpCapability Int64Atomics OpCapability MultiViewport"))
    assert needs.capabilities == ("Geometry", "Int64", "Int64Atomics", "Matrix", "MultiViewport", "Shader")


def test_an_unknown_capability_is_kept_as_a_number():
    assert read_module("a.spv", assembled("OpCapability !99999")).unknown_capabilities == (99999,)


def test_different_modules_with_equal_needs_collapse():
    modules = (compiled(), compiled("data[0] = 7;"), int8())
    assert len({read_module("a.spv", module) for module in modules}) == 2


def test_a_size_set_by_a_specialization_constant_is_not_fixed():
    module = compiled(layout="local_size_x = 1024, local_size_x_id = 0, local_size_y = 2")
    assert read_module("a.spv", module).workgroups == ((None, 2, 1),)


def test_a_size_given_by_ids_is_looked_up():
    module = assembled(
        mode="OpExecutionModeId %main LocalSizeId %x %y %x",
        constants="%x = OpConstant %uint 16 %y = OpSpecConstant %uint 4096",
    )
    assert read_module("a.spv", module).workgroups == ((16, None, 16),)


def test_the_workgroup_size_constant_overrides_the_execution_mode():
    module = assembled(
        mode="OpExecutionMode %main LocalSize 1 1 1 OpDecorate %size BuiltIn WorkgroupSize",
        constants="%v = OpTypeVector %uint 3 %n = OpConstant %uint 8 %size = OpConstantComposite %v %n %n %n",
    )
    assert read_module("a.spv", module).workgroups == ((8, 8, 8),)


def test_a_mesh_shader_has_no_compute_workgroup():
    assert read_module("a.spv", assembled(model="MeshNV")).workgroups == ()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda module: b"", "it is empty"),
        (lambda module: b"#version 450\n", "magic number"),
        (lambda module: module[3::-1] + module[4:], "big-endian"),
        (lambda module: module + b"\n", "whole number of words"),
        (lambda module: module[:12], "cut short in its header"),
        (lambda module: module[:20], "lacks a memory model"),
        (lambda module: module[:-4], "lacks the end of a function"),
        (lambda module: with_word(module, 1, 0x10900), "no SPIR-V version 1.9"),
        (lambda module: with_word(module, 5, 17), "word 5 has a length of zero"),
        (lambda module: with_word(module, 5, 0x10011), "word 5 lacks operands"),
        (lambda module: with_word(module, 5, 0xFFFF0011), "cut short in the instruction at word 5"),
        (lambda module: module + module[20:28], "declared too late"),
    ],
)
def test_a_malformed_module_is_refused_by_name_and_cause(damage, cause):
    with pytest.raises(MalformedModuleError, match=f"^out/add.spv is not a valid SPIR-V module: .*{cause}"):
        read_modules("out/add.spv", damage(compiled()))


def test_a_module_cut_anywhere_is_refused():
    module = compiled()
    for length in range(len(module)):
        with pytest.raises(MalformedModuleError):
            read_module("a.spv", module[:length])


def refusals(data, rounds):
    """How many seeded corruptions of the data are refused. Any other exception is a bug in the reader."""
    generator = random.Random(4)
    refused = 0
    for _ in range(rounds):
        damaged = bytearray(data)
        for _ in range(generator.randint(1, 8)):
            damaged[generator.randrange(len(data))] = generator.choice([0, 1, 255, generator.randrange(256)])
        try:
            read_modules("fuzzed", bytes(damaged))
        except InputError:
            refused += 1
    return refused


def test_a_corrupted_module_is_read_or_refused():
    assert 0 < refusals(int8(), 3000) < 3000


def binary(folder, modules, *options, compiler="gcc"):
    """The modules need not be aligned, and the magic number also stands alone, as in a loader."""
    arrays = "".join(
        f"const char {name}_odd = 1; const unsigned char {name}[] __attribute__((aligned(1))) = "
        f"{{{','.join(map(str, module))}}};"
        for name, module in modules.items()
    )
    source = f"const unsigned magic[8] = {{0x07230203}}; {arrays} int main(void) {{ return 0; }}"
    tool(compiler, "-xc", "-", "-o", folder / "app", *options, stdin=source.encode())
    return (folder / "app").read_bytes()


@pytest.mark.parametrize(
    ("compiler", "options"), [("gcc", []), ("gcc", ["-m32", "-c"]), ("aarch64-linux-gnu-gcc", ["-shared"])]
)
def test_embedded_modules_are_named_by_their_symbols(tmp_path, compiler, options):
    data = binary(tmp_path, {"add": compiled(), "quantize": int8()}, *options, compiler=compiler)
    assert read_modules("bin/app", data) == {
        "bin/app@add": read_module("add", compiled()),
        "bin/app@quantize": read_module("quantize", int8()),
    }


def test_a_stripped_binary_names_its_modules_by_offset(tmp_path):
    data = binary(tmp_path, {"quantize": int8()}, "-s")
    assert list(read_modules("app", data)) == [f"app@{data.index(int8()):#x}"]


def test_a_binary_without_modules_has_none(tmp_path):
    assert read_modules("app", binary(tmp_path, {})) == {}


def test_a_malformed_embedded_module_is_refused_by_name(tmp_path):
    with pytest.raises(MalformedModuleError, match="app@add is not"):
        read_modules("app", binary(tmp_path, {"add": with_word(compiled(), 7, 0)}))


def test_a_corrupted_binary_is_read_or_refused(tmp_path):
    assert 0 < refusals(binary(tmp_path, {"add": assembled()}, "-c"), 300) < 300


def test_cpp_names_are_demangled_and_keep_a_namespace_only_to_tell_them_apart(tmp_path):
    array = f"[] __attribute__((used)) = {{{','.join(map(str, compiled()))}}};"
    source = f"""
        static const unsigned char plain{array}
        namespace engine {{ namespace {{ const unsigned char add_bin{array} }} }}
        namespace fast {{ namespace {{ const unsigned char mul{array} }} }}
        namespace exact {{ extern const unsigned char mul{array} }}
        int main() {{ static const unsigned char local{array} }}
    """
    tool("g++", "-xc++", "-", "-o", tmp_path / "app", stdin=source.encode())
    names = {name.removeprefix("app@") for name in read_modules("app", (tmp_path / "app").read_bytes())}
    assert names == {"plain", "add_bin", "fast::mul", "exact::mul", "_ZZ4mainE5local"}
