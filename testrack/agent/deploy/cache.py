"""Testrack's cache on a device. Each folder in it is evicted whole, and bears the time of its last use.

WORKDIR/files/     a suite's working directory
WORKDIR/manifest   the hashes of what is in it
SHA256/data        a large data file, which workdirs link to
SHA256/manifest  empty
SHA256/piece-*   while the file is made from a like one, what differs

A manifest is pushed after its files, so a file that changed later than the manifest was changed by a test.
"""

import hashlib
import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence

from testrack.agent.deploy.contents import STAT_FORMAT, Contents, manifest_of, read_contents
from testrack.agent.errors import TransferError
from testrack.agent.transport import Transport

_TIMEOUT_S = 300
_PATHS_PER_COMMAND = 100

# A folder that a test made read-only could be neither listed nor removed. `cat` gathers toybox's many
# small writes, each of which would be a packet.
_SURVEY = r"""
export TZ=UTC
read boot </proc/sys/kernel/random/boot_id; echo "$boot"
if [ -d {folder} ] && [ ! -L {folder} ]; then
  find {folder} -type d ! -perm -700 -exec chmod 700 {{}} \; -print0 -o -print0 |
    xargs -0 stat -c {format} | cat
  find {folder} -type l -exec stat -L -c {format} {{}} \;
else
  [ ! -d {workdir} ] || rm -f {folder}
  mkdir -p {folder} || exit
fi
touch -c {used}
stat -c {format} * */data */manifest
echo //
[ ! -f {manifest} ] || cat {manifest}
"""


def shared_path(digest: str) -> str:
    return f"{digest}/data"


class Cache:
    """The cache as one workdir sees it. Paths are relative to `root`."""

    def __init__(self, link: Transport, workdir: str) -> None:
        self._link = link
        self.root = f"{link.root}/cache"
        readable = re.sub(r"[^A-Za-z0-9]+", "-", workdir)[:40].strip("-") or "slot"
        self.workdir = f"{readable}-{hashlib.sha256(workdir.encode()).hexdigest()[:12]}"
        self.folder = f"{self.workdir}/files"
        self.manifest = manifest_of(self.folder)
        self.absolute_folder = f"{self.root}/{self.folder}"

    def survey(self, shared: Iterable[str]) -> Contents:
        """Look, and mark the workdir and the `shared` digests as just used."""
        used = " ".join([*shared, self.workdir])
        script = _SURVEY.format(
            workdir=self.workdir,
            folder=self.folder,
            manifest=self.manifest,
            used=used,
            format=shlex.quote(STAT_FORMAT),
        )
        return read_contents(self.run(script))

    def sizes(self) -> dict[str, int]:
        """Bytes by folder, the most recently used first."""
        lines = os.fsdecode(self.run("du -sk $(ls -t); true"))
        return {name: int(size_kib) * 1024 for size_kib, name in re.findall(r"^(\d+)\s+(\S+)$", lines, re.M)}

    def rearrange(self, remove: Sequence[str], links: Mapping[str, str], folders: Sequence[str] = ()) -> None:
        """Remove paths, make folders, then link other paths to shared files by digest."""
        commands = [
            [*command, *paths[start : start + _PATHS_PER_COMMAND]]
            for command, paths in ((("rm", "-rf"), remove), (("mkdir", "-p"), folders))
            for start in range(0, len(paths), _PATHS_PER_COMMAND)
        ]
        commands += [
            ["ln", "-s", f"{self.root}/{shared_path(digest)}", path] for path, digest in links.items()
        ]
        if commands:
            self.run("".join(f"{shlex.join(command)} || exit\n" for command in commands))

    def copy_in(self, folder: str) -> None:
        """Copy what is in another folder to the working directory, with its times and links."""
        self.run(shlex.join(["cp", "-a", f"{folder}/.", self.absolute_folder]))

    def run(self, script: str, further_s: float = 0) -> bytes:
        """The script goes as input, which unlike a command has no limit on its length."""
        root = shlex.quote(self.root)
        enter = f'[ -d {root} ] || mkdir -p {root}; cd {root} && eval "$(cat)"'
        done = self._link.run(enter, stdin=os.fsencode(script), timeout_s=_TIMEOUT_S + further_s)
        if done.status:
            raise TransferError(done.error_text[:500])
        return done.stdout
