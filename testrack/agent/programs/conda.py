"""Packages from conda-forge, with neither conda nor root.

rattler has threads that cannot be stopped, so it works in a process of its own: this file, as a program.
"""

import argparse
import asyncio
import os
import sys
from pathlib import Path

from testrack.agent.programs import folders
from testrack.agent.programs.catalog import CATALOG
from testrack.agent.programs.downloading import Downloads

# What conda writes into files in place of the prefix's own path. Libraries are found through $ORIGIN, and
# settings are then looked for where the system keeps them, so the prefix can move, even to another host.
_ANY_HOST = "/usr"
_RETRIES = 2


def unpack(name: str, downloads: Downloads) -> Path:
    """A new prefix among the downloads, with `name` and all that it needs."""
    prefix = downloads.folder / "prefixes" / name
    downloads.say(f"Fetching {name} from conda-forge")
    argv: list[str | Path] = [sys.executable, "-P", "-m", __name__, "--movable"]
    argv += ["--packages", downloads.folder / "packages", "--indexes", folders.indexes() / "conda"]
    downloads.run("the conda-forge client", [*argv, prefix, str(CATALOG[name].conda)])
    return prefix


async def _install(order: argparse.Namespace) -> None:
    import rattler

    shared = [(file, True) for file, is_shared in rattler.Config.config_search_paths("") if is_shared]
    config = rattler.Config.load_from_locations([each for each in shared if os.access(each[0], os.R_OK)])
    client = rattler.Client.from_config(config, max_retries=_RETRIES)
    gateway = rattler.Gateway.from_config(config, cache_dir=order.indexes, client=client)
    host = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], order.specs, gateway=gateway, virtual_packages=host)
    await rattler.install(
        records,
        order.prefix,
        cache_dir=order.packages,
        client=client,
        execute_link_scripts=False,
        show_progress=sys.stderr.isatty(),
        alternative_target_prefix=_ANY_HOST if order.movable else None,
    )


def _main() -> None:
    parser = argparse.ArgumentParser(description="Make a prefix hold just these packages of conda-forge.")
    parser.add_argument("--packages", type=Path, required=True, help="the folder for downloads")
    parser.add_argument("--indexes", type=Path, required=True, help="the folder for lists of packages")
    parser.add_argument("--movable", action="store_true", help="write the prefix's path into no file")
    parser.add_argument("prefix", type=Path)
    parser.add_argument("specs", nargs="+")
    status = 0
    try:
        asyncio.run(_install(parser.parse_args()))
    except Exception as error:  # rattler's errors have no class in common.
        print(" ".join(str(error).rpartition("Caused by:")[2].split()), file=sys.stderr, flush=True)
        status = 1
    os._exit(status)  # rattler's threads may still call into a Python that is shutting down.


if __name__ == "__main__":
    _main()
