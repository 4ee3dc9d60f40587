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
    main = engine / f"shaders/{shader}.comp"
    body = engine / "shaders/linear.glsl" if shader == "linear" else main
    sound = {path: path.read_text() for path in (main, body)}
    text, stores = re.subn(
        r"result\[i\] = (.*);", r"result[i] = planted(\1, result.length(), int(i));", sound[body]
    )
    text, texels = re.subn(r"vec4\(x\[i\]\)", "vec4(planted(x[i], numel, i))", text)
    assert stores + texels == 1
    body.write_text(text)
    function = _PLANTED.format(count=count, index=index, wrong=wrong)
    main.write_text(main.read_text().replace("#version 450\n", f"#version 450\n{function}"))
    try:
        yield
    finally:
        for path, text in sound.items():
            path.write_text(text)
