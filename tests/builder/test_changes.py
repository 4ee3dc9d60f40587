"""Telling a change of shaders from any other, in real modules and programs."""

import hashlib
import struct

import pytest

from testrack.builder.changes import DoubtError, names_of, replaced_modules
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle, File
from tests.builder.projects import ProjectBuilder
from tests.core.vulkan.shaders import compiled, tool

FIRST, SECOND = compiled("data[0] = 3;"), compiled("data[0] = 4;")
EDITED, GROWN = compiled("data[0] = 5;"), compiled("data[0] = 5 * data[1] + data[2];")


@pytest.fixture
def blobs(tmp_path):
    return BlobStore(tmp_path / "blobs")


@pytest.fixture
def bundle(blobs):
    return lambda files: Bundle(
        files={name: File(sha256=blobs.add([data]), size=len(data)) for name, data in files.items()}
    )


@pytest.fixture
def program(bundle, tmp_path):
    def link(first, *flags, code="1"):
        arrays = "".join(
            f"const unsigned {name}[] = {{{str(struct.unpack(f'<{len(data) // 4}I', data))[1:-1]}}};"
            for name, data in {"first": first, "second": SECOND}.items()
        )
        source = f"{arrays} int main(int n, char** v) {{ return first[n] + second[n] + {code}; }}"
        tool("gcc", "-xc", "-", "-Wl,--build-id", *flags, "-o", tmp_path / "prog", stdin=source.encode())
        return bundle({"prog": (tmp_path / "prog").read_bytes()})

    return link


def test_a_replaced_file_stands_for_every_file_that_held_its_module(bundle, blobs):
    old = bundle({"a.spv": FIRST, "twin.spv": FIRST, "b.spv": SECOND})
    new = bundle({"a.spv": GROWN, "twin.spv": FIRST, "b.spv": SECOND})
    assert names_of(replaced_modules(old, new, blobs), old, old, blobs) == {"a.spv", "twin.spv"}


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"a.spv": EDITED, "data": b"2"}, "data changed"),
        ({"a.spv": EDITED}, "data was removed"),
        ({"a.spv": FIRST, "data": b"1", "b.spv": SECOND}, "b.spv was added"),
    ],
)
def test_any_other_difference_is_a_doubt(bundle, blobs, files, reason):
    with pytest.raises(DoubtError, match=reason):
        replaced_modules(bundle({"a.spv": FIRST, "data": b"1"}), bundle(files), blobs)


@pytest.mark.parametrize(("flag", "name"), [("-g", "prog@first"), ("-s", "prog@0x")])
def test_a_linked_module_of_the_same_size_is_found_by_the_programs_bytes(program, blobs, flag, name):
    old = program(FIRST, flag)
    replaced = replaced_modules(old, program(EDITED, flag), blobs)
    assert replaced == {hashlib.sha256(FIRST).hexdigest()}
    assert [each.startswith(name) for each in names_of(replaced, old, old, blobs)] == [True]


@pytest.mark.parametrize(("module", "code"), [(EDITED, "2"), (GROWN, "n * n")], ids=["in place", "moved"])
def test_other_code_is_a_doubt_whatever_the_sources_say(program, bundle, blobs, module, code):
    trees = bundle({"a.comp": b"1"}), bundle({"a.comp": b"2"})
    with pytest.raises(DoubtError, match="prog changed in more than its shaders"):
        replaced_modules(program(FIRST), program(module, code=code), blobs, trees)


def test_after_a_module_changed_its_size_the_sources_must_show_that_no_code_changed(program, bundle, blobs):
    small, large = program(FIRST), program(GROWN)

    def trees(old_code, new_code):
        return bundle({"k.glsl": b"1", "m.c": old_code}), bundle({"k.glsl": b"2", "m.c": new_code})

    plain, sharing = b'#include "first.spv"', b'#include "../k.glsl"'
    assert replaced_modules(small, large, blobs, trees(plain, plain)) == {hashlib.sha256(FIRST).hexdigest()}
    assert replaced_modules(large, small, blobs, trees(plain, plain)) == {hashlib.sha256(GROWN).hexdigest()}
    for doubtful in (None, trees(plain, b""), trees(sharing, sharing)):
        with pytest.raises(DoubtError, match="prog may have changed"):
            replaced_modules(small, large, blobs, doubtful)


def test_a_pull_requests_own_build_folder_is_no_change(tmp_path):
    builder = ProjectBuilder(tmp_path)

    def built(trust, status):
        builder.write({"m.c": f"int puts(const char*); int main() {{ puts(__FILE__); return {status}; }}"})
        builder.keys.clear()
        return builder.blobs.bundle(builder.sh('gcc -g "$PWD/m.c" -o out', trust=trust).bundle)

    trusted, same, other = built("trusted", 1), built("pr-1", 1), built("pr-2", 2)
    assert trusted.files != same.files
    assert replaced_modules(trusted, same, builder.blobs) == set()
    with pytest.raises(DoubtError, match="out changed"):
        replaced_modules(trusted, other, builder.blobs)
