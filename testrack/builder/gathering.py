"""What travels with the files that suites name: CTest's listings with their files, and shared libraries."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from testrack.builder.ctest.asking import Tools, list_tests
from testrack.builder.ctest.listing import listing_of
from testrack.builder.libraries import LibraryFinder
from testrack.builder.origins import Origins
from testrack.builder.storing import store
from testrack.core import elf
from testrack.core.ctest.listing import Listing
from testrack.core.storage.blobs import BlobStore
from testrack.core.storage.bundle import Bundle, File
from testrack.core.wire.wants import Wants


@dataclass(frozen=True)
class Gathered:
    """Each by its name in the working directory."""

    files: dict[str, Path]
    listings: dict[str, Listing]
    needs: dict[str, tuple[str, ...]]
    """For each listing its files, and for each binary its libraries."""

    @property
    def binaries(self) -> list[str]:
        return [name for name in self.needs if name not in self.listings]

    def stored(self, blobs: BlobStore, memory: Path) -> Bundle:
        files = dict(store(self.files, blobs, memory).files)
        for name, listing in self.listings.items():
            data = listing.model_dump_json(exclude_defaults=True).encode()
            files[name] = File(sha256=blobs.put([data]), size=len(data))
        return Bundle(files=files, needs=self.needs)


def gather(named: Mapping[str, Path], origins: Origins, wants: Wants, tools: Tools) -> Gathered:
    """`named` are the files that are known to be needed."""
    found, library_path = Gathered(dict(named), {}, {}), list(wants.library_path)
    for query in wants.ctest:
        folder = origins.path_of(query.folder)
        listing, files = listing_of(list_tests(folder, query, tools), origins, folder)
        found.listings[query.listing] = listing
        found.needs[query.listing] = tuple(sorted(files))
        found.files.update(files)
        library_path += listing.library_path()
    finder = LibraryFinder(origins, tools.shell.env, library_path)
    for name, path in [*found.files.items()]:
        if elf.is_elf(path):
            libraries = finder.needed_by(path)
            found.needs[name] = tuple(libraries)
            found.files.update(libraries)
    return found
