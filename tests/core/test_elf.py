import subprocess

import pytest

from testrack.core.elf import architecture
from testrack.core.errors import InputError

MACHINE_OFFSET = 18


def compiled(folder, *compiler):
    path = folder / "app"
    subprocess.run([*compiler, "-c", "-xc", "-", "-o", path], input=b"int answer;", check=True, timeout=60)
    return path


@pytest.mark.parametrize(
    ("compiler", "abi"),
    [
        (["x86_64-linux-gnu-gcc"], "x86_64"),
        (["x86_64-linux-gnu-gcc", "-m32"], "x86"),
        (["aarch64-linux-gnu-gcc"], "arm64-v8a"),
    ],
)
def test_a_binary_is_named_by_its_android_abi(tmp_path, compiler, abi):
    assert architecture(compiled(tmp_path, *compiler)) == abi


@pytest.mark.parametrize(
    ("bits", "machine", "name"),
    [(32, 40, "armeabi-v7a"), (64, 243, "riscv64"), (32, 243, "riscv"), (64, 21, "ppc64")],
)
def test_other_machines_are_told_apart(tmp_path, bits, machine, name):
    path = compiled(tmp_path, "x86_64-linux-gnu-gcc", f"-m{bits}")
    data = bytearray(path.read_bytes())
    data[MACHINE_OFFSET] = machine
    path.write_bytes(data)
    assert architecture(path) == name


@pytest.mark.parametrize("content", [b"", b"#!/bin/sh\nexit 0\n"])
def test_any_other_file_has_no_architecture(tmp_path, content):
    (tmp_path / "run").write_bytes(content)
    assert architecture(tmp_path / "run") is None


def test_a_damaged_binary_is_refused_by_name(tmp_path):
    (tmp_path / "app").write_bytes(b"\x7fELF\x02\x01\x01")
    with pytest.raises(InputError, match="app is a damaged ELF file"):
        architecture(tmp_path / "app")
