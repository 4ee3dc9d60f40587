import subprocess
import sys

from testrack.core.vulkan.tables import PATH, tables
from tests.core.vulkan.shaders import tool


def generate(pytestconfig, *arguments):
    command = [sys.executable, pytestconfig.rootpath / "scripts/generate-vulkan-tables", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_the_tables_match_the_pinned_registry(pytestconfig):
    finished = generate(pytestconfig, "--check")
    assert finished.returncode == 0, finished.stderr


def test_an_edited_table_is_noticed(pytestconfig, tmp_path):
    edited = tmp_path / "tables.json"
    edited.write_text(PATH.read_text().replace('"Int8": ["shaderInt8"]', '"Int8": ["shaderInt16"]'))
    finished = generate(pytestconfig, "--check", edited)
    assert finished.returncode == 1
    assert "differs from its sources" in finished.stderr


def test_capability_numbers_match_those_that_spirv_as_knows():
    compared = 0
    for number, capability in tables().capabilities.items():
        try:
            module = tool("spirv-as", "-o", "-", "-", stdin=f"OpCapability {capability.name}".encode())
        except subprocess.CalledProcessError:
            continue
        assert int.from_bytes(module[-4:], "little") == number, capability.name
        compared += 1
    assert compared > 150


def test_every_requirement_is_a_version_a_feature_or_an_extension():
    table = tables()
    requirements = {each for rows in (*table.enables.values(), *table.features.values()) for each in rows}
    others = requirements - table.features.keys() - table.extensions.keys()
    assert others == {f"Vulkan 1.{minor}" for minor in range(5)}
