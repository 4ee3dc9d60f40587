"""A project whose build and tests are shell scripts."""

BUILD = {"command": ["sh", "build.sh"], "outputs": ["out"]}
BUILD_SCRIPT = "set -e; sh -n lib.sh; mkdir -p out; cp lib.sh out/"
PRELUDE = """
. ./out/lib.sh
fail() { echo "$*"; exit 1; }
# True on every Nth call, counted on the device under NAME.
every() { echo >> "/data/local/tmp/$2"; [ $(( $(wc -l < "/data/local/tmp/$2") % $1 )) = 0 ]; }
"""


def suite(script, **keys):
    return {"build": "lib", "command": ["sh", "-c", PRELUDE + script], **keys}


def project(desk, suites, lib, **keys):
    """`lib` is what the build checks for syntax, and every test reads."""
    desk.write("build.sh", BUILD_SCRIPT)
    desk.write("lib.sh", lib)
    desk.job(suites, builds={"lib": BUILD}, **keys)


def ask(desk, command, *words, virtual="swiftshader=1"):
    return desk.testrack(command, "job.yaml", "--virtual", virtual, "--out", desk.out, *words)
