from itertools import permutations

from testrack.core.vulkan.coverage import Coverage, coverage, coverage_of_builds, unrunnable_lines
from testrack.core.vulkan.spirv import Needs

MODULES = {
    "mul.spv": Needs(),
    "add.spv": Needs(),
    "int8.spv": Needs(capabilities=["Int8"]),
    "opencl.spv": Needs(capabilities=["Kernel"]),
}


def test_modules_with_equal_needs_share_a_row(real_profiles):
    table = coverage(MODULES, real_profiles)

    assert table.devices == ("swiftshader", "lavapipe")
    assert {row.modules: [finding.support for finding in row.devices.values()] for row in table.rows} == {
        ("add.spv", "mul.spv"): ["supported", "supported"],
        ("int8.spv",): ["unsupported", "supported"],
        ("opencl.spv",): ["unsupported", "unsupported"],
    }
    assert table.unrunnable == ("opencl.spv",)
    assert Coverage.model_validate_json(table.model_dump_json()) == table


def test_the_table_is_the_same_whichever_build_ended_first(real_profiles):
    needs = {"narrow": MODULES["int8.spv"], "plain": Needs(), "debug": Needs()}
    for order in permutations(needs):
        table = coverage_of_builds({build: {"op.spv": needs[build]} for build in order}, real_profiles)
        assert [row.builds for row in table.rows] == [("debug", "plain"), ("narrow",)]


def test_a_device_of_unknown_support_may_run_anything(real_profiles):
    assert coverage(MODULES, real_profiles | {"phone": None}).unrunnable == ()


def test_hundreds_of_unrunnable_modules_take_a_line_for_each_need(real_profiles):
    modules = {
        f"app@op{number:03}": Needs(
            capabilities=["Int8", "Float64"][: number % 3], workgroups=[(number % 8, 1, 1)]
        )
        for number in range(800)
    }
    table = coverage(modules | {"cl.spv": MODULES["opencl.spv"]}, {"soft": real_profiles["swiftshader"]})
    assert unrunnable_lines(table) == [
        "533 need Int8 (shaderInt8 is off): app@op001, @op002, @op004, and 530 more",
        "266 need Float64 (shaderFloat64 is off): app@op002, @op005, @op008, and 263 more",
        "1 needs Kernel (which Vulkan does not allow): cl.spv",
    ]
