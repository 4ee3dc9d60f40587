"""In place of an NDK: the host's compiler, whose output the stand-in phone can run."""

import subprocess

CLANG = """#!/bin/sh
for word; do shift; case $word in --target=*) ;; *) set -- "$@" "$word" ;; esac; done
exec gcc -Wall -Wextra -Werror "$@"
"""


def make_ndk(folder):
    """Gives a libvulkan.so to link to. It has Android's name, and the loader's functions."""
    clang = folder / "toolchains/llvm/prebuilt/linux-x86_64/bin/clang"
    clang.parent.mkdir(parents=True, exist_ok=True)
    clang.write_text(CLANG)
    clang.chmod(0o755)
    loader = subprocess.check_output(["g++", "-print-file-name=libvulkan.so"], text=True).strip()
    names = subprocess.check_output(["nm", "-D", "--defined-only", "-j", loader], text=True).split()
    source = "".join(f"void {name}(void) {{}}\n" for name in names if name.startswith("vk"))
    stub = folder / "libvulkan.so"
    if not stub.exists():
        subprocess.run(
            ["gcc", "-shared", "-xc", "-", "-Wl,-soname,libvulkan.so", "-o", stub],
            input=source,
            text=True,
            check=True,
        )
    return stub
