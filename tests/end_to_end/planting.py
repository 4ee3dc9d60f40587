"""Faults in the example's shaders that show on every driver but SwiftShader, whose subgroups have 4 lanes."""

import re
from contextlib import contextmanager

_PLANTED = """#extension GL_KHR_shader_subgroup_basic : require
float planted(float value, int count, int index) {{
  return gl_SubgroupSize != 4 && count == {count} && index == {index} ? {wrong} : value;
}}
"""


@contextmanager
def planted(engine, shader, *, count, index, wrong="value + 0.5"):
    """In a dispatch of `shader` that writes `count` values, the one at `index` becomes `wrong`."""
    path = engine / "shaders" / ("linear.glsl" if shader == "linear" else f"{shader}.comp")
    sound = path.read_text()
    text, stores = re.subn(r"(result\[i\] =) (.*);", r"\1 planted(\2, result.length(), int(i));", sound)
    text, texels = re.subn(r"vec4\(x\[i\]\)", "vec4(planted(x[i], numel, i))", text)
    assert stores + texels == 1
    function = _PLANTED.format(count=count, index=index, wrong=wrong)
    path.write_text(text.replace("void main()", f"{function}void main()"))
    try:
        yield
    finally:
        path.write_text(sound)
