"""Tiny projects, repositories and an executor to build them in."""

import json
import subprocess

from testrack.builder.executor import BuildExecutor
from testrack.builder.snapshot import snapshot
from testrack.core.job_file.job import Build
from testrack.core.storage.blobs import BlobStore
from testrack.core.wire.events import Built
from testrack.core.wire.work import TRUSTED, BuildWork


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def git(folder, *args):
    settings = [
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "protocol.file.allow=always",
    ]
    result = subprocess.run(["git", *settings, *args], cwd=folder, check=True, capture_output=True, text=True)
    return result.stdout.strip()


def commit(root, files, message="Change"):
    write(root, files)
    if not (root / ".git").exists():
        git(root, "init", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "-m", message)
    return git(root, "rev-parse", "HEAD")


def texts(blobs, bundle):
    files = blobs.bundle(bundle).files
    return {name: blobs.path(file.sha256).read_text(errors="replace") for name, file in files.items()}


def presets(*configure, **more):
    return json.dumps({"version": 3, "configurePresets": configure, **more})


class ProjectBuilder:
    """A working tree, an executor, and the server's table of cache keys."""

    def __init__(self, folder, sandbox=None):
        self.folder = folder
        self.source = folder / "project"
        self.source.mkdir()
        self.home = folder / "builder home"
        self.blobs = BlobStore(folder / "blobs")
        self.executor = BuildExecutor(self.home, self.blobs, sandbox=sandbox)
        self.keys = {}

    def write(self, files):
        write(self.source, files)

    def work(self, folder_key="job", trust=TRUSTED, name="source", **recipe):
        source = snapshot(self.source, self.blobs, self.folder / "cache", paths=(), whole=True).bundle
        return BuildWork(
            folder_key=folder_key, trust=trust, source=source, source_name=name, build=Build(**recipe)
        )

    def build(self, stopped=lambda: False, **recipe):
        result = self.executor.perform(self.work(**recipe), cached=self.keys.get, stopped=stopped)
        if isinstance(result, Built):
            self.keys[result.key] = result.bundle
        return result

    def sh(self, command, outputs=("out",), **recipe):
        return self.build(command=["sh", "-c", command], outputs=outputs, **recipe)

    def outputs(self, result):
        assert isinstance(result, Built), result
        return texts(self.blobs, result.bundle)
