import re

import pytest

from testrack.core.wire.events import BuildFailed


def shader(value, head=""):
    body = f"layout(binding = 0) buffer B {{ int x; }};\nvoid main() {{ x = {value}; }}\n"
    return f"#version 450\n{head}\n{body}"


def library(builder, *sources, **options):
    return builder.build(shaders={"sources": sources or ["glsl"], "out": "spv", **options})


def compiled(result):
    return set(re.findall(r"^glslc glsl/(.*)", result.log.decode(), re.MULTILINE))


def test_only_shaders_whose_inputs_changed_are_compiled(builder):
    def change(files):
        builder.write(files)
        return library(builder, include=["my headers"])

    first = change(
        {
            "glsl/a.comp": shader("N", '#include "outer.glsl"'),
            "glsl/ops/b.comp": shader(2),
            "glsl/outer.glsl": '#include "inner one.h"',
            "my headers/inner one.h": "#define N 1",
        }
    )
    assert set(builder.outputs(first)) == {"spv/a.spv", "spv/ops/b.spv"}
    assert compiled(change({"glsl/ops/b.comp": shader(3)})) == {"ops/b.comp"}
    included = change({"my headers/inner one.h": "#define N 4"})
    assert compiled(included) == {"a.comp"}
    assert builder.outputs(included)["spv/a.spv"] != builder.outputs(first)["spv/a.spv"]
    assert compiled(change({"glsl/inner one.h": "#define N 5"})) == {"a.comp"}
    (builder.source / "glsl/ops/b.comp").unlink()
    removed = change({"README": ""})
    assert (compiled(removed), set(builder.outputs(removed))) == (set(), {"spv/a.spv"})


def test_globs_defines_and_flags_apply(builder):
    builder.write({"glsl/a.glsl": shader("N"), "glsl/deep/b.glsl": shader("N"), "glsl/c.comp": "not chosen"})
    options = {"defines": {"N": "1"}, "flags": ["-fshader-stage=compute"]}
    assert set(builder.outputs(library(builder, "glsl/*.glsl", **options))) == {"spv/a.spv"}
    assert set(builder.outputs(library(builder, "glsl/**/*.glsl", **options))) == {
        "spv/a.spv",
        "spv/deep/b.spv",
    }


def test_a_broken_shader_is_named_and_can_be_mended(builder):
    builder.write({"glsl/a.comp": shader(1), "glsl/b.comp": shader("oops")})
    assert library(builder).message.startswith("glsl/b.comp:4: error: 'oops' : undeclared identifier")
    builder.write({"glsl/b.comp": shader(2)})
    mended = library(builder)
    assert (compiled(mended), len(builder.outputs(mended))) == ({"b.comp"}, 2)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (
            {"glsl/a.comp": shader(1, "#extension GL_EXT_of_the_future : require")},
            r"^glsl/a.comp:2: .*\n.*\nCheck the spelling.*glslc \(",
        ),
        ({"glsl/a.comp": shader(1), "glsl/a.glsl": shader(1)}, "would both become spv/a.spv"),
        ({"glsl/README": ""}, "there is no shader at glsl"),
    ],
)
def test_a_library_that_cannot_be_built_says_why(builder, files, words):
    builder.write(files)
    result = library(builder)
    assert isinstance(result, BuildFailed) and re.search(words, result.message)
