"""Starts the command in a fork of a process that has loaded it, which saves most of a short command's time.

It is the same `main`, in a process of its own, but Python's start is not repeated, and its parent is another.
"""

import atexit
import multiprocessing
import os
import site
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from multiprocessing.reduction import DupFd
from operator import methodcaller

import psutil

from testrack.core.processes import pump, tethered

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.end_to_end.preloaded"])


class Fork(psutil.Process):
    """What the tests use of `psutil.Popen`. Without a `log`, its output goes to pipes of text."""

    def __init__(self, argv, *, cwd, env, log=None, group=None):
        with ExitStack() as ends:
            if log:
                outputs = [log, log]
            else:
                pipes = [os.pipe(), os.pipe()]
                self.stdout, self.stderr = (os.fdopen(end) for end, _ in pipes)
                outputs = [ends.enter_context(os.fdopen(end, "wb")) for _, end in pipes]
            arguments = [*map(str, argv)], cwd, env, [*map(_Passed, outputs)], group
            self._fork = _forks.Process(target=_become, args=arguments)
            self._fork.start()
        super().__init__(self._fork.pid)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stdout.close()
        self.stderr.close()
        self.wait()

    def poll(self):
        return self._fork.exitcode

    returncode = property(poll)

    def kill(self):
        self._fork.kill()

    def terminate(self):
        self._fork.terminate()

    def wait(self, timeout=None):
        self._fork.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired("testrack", timeout)
        return self.returncode

    def communicate(self, timeout):
        deadline, heard = time.monotonic() + timeout, {self.stdout: bytearray(), self.stderr: bytearray()}
        sinks = {stream.fileno(): data.extend for stream, data in heard.items() if not stream.closed}
        while sinks and time.monotonic() < deadline:
            pump(sinks, 1)
        if sinks:  # The command may have ended, and left a process that holds its output.
            raise subprocess.TimeoutExpired("testrack", timeout)
        self.wait(deadline - time.monotonic())
        return [data.decode() for data in heard.values()]


@contextmanager
def tethered_fork(argv, *, cwd, env, stdout, stderr):
    """As `tethered`, for a service with one log."""
    assert stdout is stderr
    with tethered(["true"]) as member:
        fork = Fork(argv, cwd=cwd, env=env, log=stdout, group=os.getpgid(member.pid))
        try:
            yield fork
        finally:
            fork.kill()
            fork.wait()


class _Passed:
    """A file, which arrives in the fork as a descriptor."""

    def __init__(self, file):
        self._file = file

    def __reduce__(self):
        return methodcaller("detach"), (DupFd(self._file.fileno()),)


def _become(argv, cwd, env, outputs, group):
    from testrack.cli.main import main

    if group:
        os.setpgid(0, group)
    for number, source in enumerate([os.open(os.devnull, os.O_RDONLY), *outputs]):
        os.dup2(source, number)
        os.close(source)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    sys.argv, sys.orig_argv = argv, [sys.executable, *argv]
    if folder := env.get("PYTHONPATH"):
        sys.path.insert(0, folder)
        sys.modules.pop("sitecustomize", None)
        site.execsitecustomize()
    try:
        main()
    finally:  # As the interpreter does, and multiprocessing does not.
        threading._shutdown()
        atexit._run_exitfuncs()
