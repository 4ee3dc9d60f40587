"""Runs the command in a fork of a process that has loaded it, which saves most of a short command's time.

It is the same `main`, in a process of its own. A test of signals, of the environment or of the start itself
uses the installed script.
"""

import atexit
import multiprocessing
import os
import sys
import tempfile
import threading
from importlib import import_module
from pathlib import Path

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.end_to_end.preloaded"])


def run(argv, cwd, env, timeout_s):
    """The exit status, standard output and standard error."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _forks.Process(target=_become, args=(argv, cwd, env, streams))
        process.start()
        try:
            process.join(timeout_s)
            assert process.exitcode is not None, f"{argv} did not end"
        finally:
            if process.is_alive():
                process.kill()
        return process.exitcode, *(stream.read_text() for stream in streams)


def _become(argv, cwd, env, streams):
    from testrack.cli.main import main

    for number, path in enumerate([os.devnull, *streams]):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv, sys.orig_argv = argv, [sys.executable, *argv]
    if "LOCK_WATCH_FILE" in env:
        import_module("tests.end_to_end.lock_watch.sitecustomize")
    try:
        main()
    finally:  # As the interpreter does, and multiprocessing does not.
        threading._shutdown()
        atexit._run_exitfuncs()
