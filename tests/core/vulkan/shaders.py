"""Modules made by the real compilers."""

import subprocess
from functools import cache

INT8 = "GL_EXT_shader_explicit_arithmetic_types_int8"


def tool(*command, stdin=b""):
    return subprocess.run(command, input=stdin, capture_output=True, check=True, timeout=60).stdout


@cache
def compiled(body="data[0] = twice(data[1]);", extension=None, layout="local_size_x = 64", vulkan="1.1"):
    source = f"""#version 450
        {f"#extension {extension} : require" if extension else ""}
        layout({layout}) in;
        layout(binding = 0) buffer Data {{ int data[]; }};
        int twice(int value) {{ return 2 * value; }}
        void main() {{ {body} }}
    """
    options = ["-fshader-stage=comp", f"--target-env=vulkan{vulkan}", "-o", "-", "-"]
    return tool("glslc", *options, stdin=source.encode())


def int8(vulkan="1.1"):
    return compiled("data[0] = int(int8_t(data[1]) * int8_t(data[2]));", INT8, vulkan=vulkan)


def assembled(declarations="", mode="OpExecutionMode %main LocalSize 1 1 1", constants="", model="GLCompute"):
    source = f"""
        OpCapability Shader
        {declarations}
        OpMemoryModel Logical GLSL450
        OpEntryPoint {model} %main "main"
        {mode}
        %void = OpTypeVoid
        %type = OpTypeFunction %void
        %uint = OpTypeInt 32 0
        {constants}
        %main = OpFunction %void None %type
        %label = OpLabel
        OpReturn
        OpFunctionEnd
    """
    return tool("spirv-as", "--target-env", "spv1.3", "-o", "-", "-", stdin=source.encode())
