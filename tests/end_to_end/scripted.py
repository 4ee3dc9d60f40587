"""A project whose build and tests are shell scripts."""

# The builder asks each compiler on the build's PATH for its version, which takes longer than this build.
BUILD = {"command": ["/bin/sh", "build.sh"], "env": {"PATH": "/none"}, "outputs": ["out"]}
BUILD_SCRIPT = "set -e; PATH=/usr/bin:/bin; sh -n lib.sh; mkdir -p out; cp lib.sh out/"
PRELUDE = """
. ./out/lib.sh
fail() { echo "$*"; exit 1; }
# True on every Nth call, counted on the device under NAME.
every() { echo >> "$TESTRACK_TMP/$2"; [ $(( $(wc -l < "$TESTRACK_TMP/$2") % $1 )) = 0 ]; }
"""


def suite(script, **keys):
    return {"build": "lib", "command": ["sh", "-c", PRELUDE + script], **keys}


def project(desk, suites, lib, **keys):
    """`lib` is what the build checks for syntax, and every test reads."""
    desk.write("build.sh", BUILD_SCRIPT)
    desk.write("lib.sh", lib)
    desk.job(suites, builds={"lib": BUILD}, **keys)


def ask(desk, command, *words, virtual="swiftshader=1"):
    """Without adb, which a question never sees, and which slows each of its many executions."""
    return desk.testrack(command, "job.yaml", "--direct", "--virtual", virtual, "--out", desk.out, *words)
