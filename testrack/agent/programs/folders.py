"""The cache that holds what Testrack fetched. Nothing in it names its own path, so it can be moved."""

import platform
from pathlib import Path

import platformdirs

_TRIPLET = f"{platform.machine()}-linux-gnu"
ROOT_LIBRARIES = (f"usr/lib/{_TRIPLET}", f"usr/lib/{_TRIPLET}/android", f"lib/{_TRIPLET}")


def cache() -> Path:
    return platformdirs.user_cache_path("testrack").absolute() / "programs"


def root() -> Path:
    """Debian's packages, unpacked over each other, with only those libraries that the host lacks."""
    return cache() / "root"


def root_libraries() -> list[Path]:
    return [root() / folder for folder in ROOT_LIBRARIES]


def prefixes() -> Path:
    """A conda prefix for each name. Their files find their own libraries, which no other program must see."""
    return cache() / "conda"


def loader() -> Path:
    """Holds conda-forge's Vulkan loader, and nothing else."""
    return prefixes() / "vulkaninfo/loader"


def launcher(name: str) -> Path:
    """The script that starts a fetched program with its libraries. It exists once they are all whole."""
    return cache() / "bin" / name


def manifests() -> Path:
    """Gets a fetched driver's manifest, once its libraries are all whole."""
    return cache() / "icd.d"


def layers() -> Path:
    """Likewise for the validation layer."""
    return cache() / "layer.d"


def indexes() -> Path:
    """Lists of packages, kept from one fetch to the next."""
    return cache() / "indexes"
