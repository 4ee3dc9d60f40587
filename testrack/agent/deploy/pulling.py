"""Fetch a file from a working directory, in which a large data file is a link."""

import os
from collections.abc import Iterator
from shlex import quote

from testrack.agent.transport import Transport


def pull_through_links(link: Transport, path: str, limit_bytes: int) -> Iterator[bytes]:
    """`path` is absolute. Android lets the shell follow links in /data/local/tmp, but not adbd."""
    real = os.fsdecode(link.run(f"readlink -f {quote(path)}").stdout).removesuffix("\n")
    return link.pull(real or path, limit_bytes)
