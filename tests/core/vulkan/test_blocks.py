import re

import numpy as np
import pytest

from testrack.core.vulkan.blocks import Blocks
from testrack.core.vulkan.instructions import MalformedModuleError
from tests.core.vulkan.shaders import compiled, tool

SOURCE = """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference : require
layout(constant_id = 0) const int LENGTH = 1;
layout(buffer_reference) buffer Far { float far; };
struct Quantized { float16_t scale; int8_t steps[4]; };
layout(binding = 0) buffer A { dvec2 pairs[]; };
layout(binding = 1) buffer B { uint64_t count; Quantized blocks[]; } b[2];
layout(binding = 2, row_major) uniform C { mat3x2 matrix; uint padded[2]; };
layout(binding = 3) buffer D { int16_t sized[LENGTH]; };
layout(push_constant) uniform E { Far address; float factor; };
void main() { address.far = factor + float(pairs[0].x + b[1].count + padded[1] + sized[0]); }
"""


def test_a_block_becomes_a_record_type_that_fills_its_range():
    code = tool(
        "glslc", "-fshader-stage=comp", "--target-env=vulkan1.2", "-o", "-", "-", stdin=SOURCE.encode()
    )
    listing = tool("spirv-dis", "--raw-id", "-", stdin=code).decode()
    a, b, c, d = (int(re.search(rf"%(\d+) Binding {number}", listing)[1]) for number in range(4))
    blocks = Blocks("a.spv", code)
    assert (blocks.uses_addresses, blocks.has_halves) == (True, True)
    assert blocks.layout(a, 48) == np.dtype([("member0", "f8", (3, 2))])
    quantized = [("member0", "f2"), ("member1", "i1", 4)]
    assert blocks.layout(b, 20) == np.dtype([("member0", "u8"), ("member1", quantized, 2)])
    row, word = ({"names": ["value"], "formats": [each], "itemsize": 16} for each in (("f4", 3), "u4"))
    assert blocks.layout(c, 256) == np.dtype([("member0", row, 2), ("member1", word, 2)])
    assert blocks.layout(d, 10) == np.dtype([("member0", "i2", 5)])
    assert blocks.layout(blocks.push_constants, 12) == np.dtype({"member1": ("f4", 8)})


def test_what_is_no_block_is_refused():
    blocks = Blocks("a.spv", compiled())
    assert (blocks.uses_addresses, blocks.has_halves, blocks.push_constants) == (False, False, None)
    with pytest.raises(MalformedModuleError, match="cannot be followed"):
        blocks.layout(1, 16)
