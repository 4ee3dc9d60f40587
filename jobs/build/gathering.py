"""What travels with the files that suites name: CTest's listings with their files, and shared libraries."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from jobs import elf
from jobs.blobs import BlobStore
from jobs.build.ctest import Tools, list_tests
from jobs.build.ctest_paths import Carrier
from jobs.build.libraries import LibraryFinder
from jobs.build.origins import Origins
from jobs.build.storing import store
from jobs.bundle import Bundle, File
from jobs.wire.wants import Wants


@dataclass(frozen=True)
class Gathered:
    files: dict[str, Path]
    listings: dict[str, bytes]
    needs: dict[str, tuple[str, ...]]

    def stored(self, blobs: BlobStore, memory: Path) -> Bundle:
        listings = {
            name: File(sha256=blobs.put([data]), size=len(data)) for name, data in self.listings.items()
        }
        return Bundle(files=store(self.files, blobs, memory).files | listings, needs=self.needs)


def gather(named: Mapping[str, Path], origins: Origins, wants: Wants, tools: Tools) -> Gathered:
    """`named` are the files that are known to be needed."""
    found = Gathered(dict(named), {}, {})
    for query in wants.ctest:
        folder = origins.path_of(query.folder)
        carrier = Carrier(origins, folder)
        listing = carrier.listing(list_tests(folder, query, tools))
        found.listings[query.listing] = listing.model_dump_json(exclude_defaults=True).encode()
        found.needs[query.listing] = tuple(sorted(carrier.files))
        found.files.update(carrier.files)
        wants = wants.model_copy(update={"library_path": (*wants.library_path, *carrier.library_path)})
    finder = LibraryFinder(origins, tools.shell.env, wants.library_path)
    for name, path in [*found.files.items()]:
        if elf.is_elf(path):
            libraries = finder.needed_by(path)
            found.needs[name] = tuple(libraries)
            found.files.update(libraries)
    return found
