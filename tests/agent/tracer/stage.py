"""What scenes.cpp needs around it: shaders, and the layer that fakes calls."""

import hashlib
import json
import os
import struct
from functools import cache
from pathlib import Path

from testrack.core.devices import Facts
from tests.core.vulkan.shaders import tool

SCENES = Path(__file__).with_name("scenes.cpp")
FAULTS = Path(__file__).with_name("faults.cpp")
HOST = Facts(platform=f"linux-{os.uname().machine}", abis=(os.uname().machine,))
GPU = "SwiftShader Device (Subzero)"
SANITIZERS = {
    "address": ("-fsanitize=address,undefined", "-fno-sanitize-recover=all"),
    "thread": ("-fsanitize=thread",),
}
_OP_SOURCE_EXTENSION = 4


@cache
def shader(stage, body=""):
    source = f"#version 450\nvoid main() {{ {body} }}".encode()
    return tool("glslc", f"-fshader-stage={stage}", "-o", "-", "-", stdin=source)


def longer(words):
    """A compute shader with a remark of this length."""
    code = shader("comp")
    remark = struct.pack("<HH", _OP_SOURCE_EXTENSION, words + 1) + b"x" * (4 * words - 1) + b"\0"
    at = code.index(b"GL_GOOGLE") - 4
    return code[:at] + remark + code[at:]


def shaders():
    graphics = {"vertex.spv": shader("vert", "gl_Position = vec4(0);"), "fragment.spv": shader("frag")}
    return {"a.spv": longer(1), "b.spv": longer(2), "c.spv": longer(3), **graphics}


def named(modules, files=None):
    """A trace's counts, by the names of the shaders."""
    names = {hashlib.sha256(code).hexdigest(): name for name, code in (files or shaders()).items()}
    return {names[module.sha256].removesuffix(".spv"): count for module, count in modules.items()}


def fault_files(compile_cpp):
    layer = {
        "name": "VK_LAYER_TEST_faults",
        "type": "GLOBAL",
        "library_path": "./faults.so",
        "api_version": "1.4.0",
        "implementation_version": "1",
        "description": "faults",
        "functions": {"vkGetInstanceProcAddr": "ForInstance", "vkGetDeviceProcAddr": "ForDevice"},
    }
    return {
        "layers/faults.so": compile_cpp(FAULTS, "-shared", "-fPIC"),
        "layers/faults.json": json.dumps({"file_format_version": "1.1.0", "layer": layer}).encode(),
    }


def faking(*calls):
    faked = f" {' '.join(calls)} "
    return {"VK_LAYER_PATH": "layers", "VK_INSTANCE_LAYERS": "VK_LAYER_TEST_faults", "FAKED": faked}
