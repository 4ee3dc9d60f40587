"""`testrack setup --export` and `--from`: programs and drivers in one file, for a host with no network.

The file is a zip of plain files, without links. Beside its label it has a folder for each name, with bin/,
lib/ and, for a driver or a layer, a manifest.
Those under conda/ find their own libraries; those under system/ do not.
"""

import platform
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from testrack.agent.programs import (
    conda,
    drivers,
    folders,
    linking,
    locate,
    obstacles,
    providing,
    publishing,
    validation,
)
from testrack.agent.programs.catalog import CATALOG, PROGRAMS, VALIDATION
from testrack.agent.programs.downloading import Downloads, Say
from testrack.agent.programs.publishing import PREFIX_MANIFESTS
from testrack.core.errors import InputError, ToolError
from testrack.core.files import draft_in
from testrack.core.record import Record

_FORMAT = 1
_LABEL = "testrack.json"
_MAX_BYTES = 4 * 10**9
_MAX_LABEL_BYTES = 10**4
_MANIFESTS = (PREFIX_MANIFESTS, validation.MANIFESTS)
_FOLDERS = "|".join(map(re.escape, ("bin", "lib", *_MANIFESTS)))
_MEMBER = re.compile(
    rf"(conda|system)/({'|'.join(CATALOG)})/({_FOLDERS})/\w[\w.+-]{{0,200}}",
    re.ASCII,
)
# Every host has these, and another host's would break its programs.
_RUNTIME = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util|gcc_s|stdc\+\+))\.so\..*")
# What zipfile raises for damage, encryption and unknown compression.
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, KeyError, RuntimeError)


class _Label(Record):
    format: int
    architecture: str
    system: str


def export(file: Path, say: Say) -> None:
    """Write all that this host has or can get. conda-forge's builds come first, as they run on any Linux."""
    if file.is_dir() or not file.parent.is_dir():
        raise InputError(f"Cannot write {file}; name a file in a folder that exists.")
    providing.set_up(say)
    wanting = providing.wanting()
    providing.conclude(lambda _: None)
    label = _Label(format=_FORMAT, architecture=platform.machine(), system=obstacles.system()["PRETTY_NAME"])
    names = [name for name in CATALOG if name not in wanting]
    with publishing.turn(say) as downloads:
        members = {member: source for name in names for member, source in _members(name, downloads)}
        shutil.rmtree(folders.indexes(), ignore_errors=True)
        say(f"Writing {file}")
        try:
            with draft_in(file.parent) as draft:
                with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
                    archive.writestr(_LABEL, label.model_dump_json())
                    for member, source in members.items():
                        archive.write(source, member)
                draft.chmod(0o644)
                draft.replace(file)
        except OSError as error:
            raise ToolError(f"Cannot write {file} ({error.strerror}).") from None
    say(f"{file} ({file.stat().st_size // 10**6} MB) holds {', '.join(names)}.")
    if wanting:
        say(f"It lacks {', '.join(wanting)}, as this host does; `testrack doctor` says why.")


def take(file: Path, say: Say) -> None:
    """Take from an export what this host lacks and can load. A bad file changes nothing."""
    with publishing.turn(say) as downloads:
        label = _extract(file, downloads.folder)
        carried = {folder.name: folder for folder in downloads.folder.glob("*/*")}
        for name in providing.with_its_adb(providing.wanting()):
            if name not in carried:
                continue
            say(f"Taking {name} from {file}")
            try:
                if carried[name].parent.name == "conda":
                    publishing.from_prefix(name, carried[name])
                else:
                    publishing.merge_into_root(_as_root(name, carried[name]))
                    publishing.from_root(name)
            except ToolError as error:
                obstacles.remember(
                    name, f"{error}; it was exported on {label.system}, so try an older system"
                )


def _members(name: str, downloads: Downloads) -> Iterator[tuple[str, Path]]:
    """Each file of `name`, after its place in the archive."""
    prefix = _prefix(name, downloads)
    folder = f"{'conda' if prefix else 'system'}/{name}"
    search = [prefix / "lib"] if prefix else locate.library_folders()
    if name in PROGRAMS:
        main = prefix / "bin" / name if prefix else locate.binary(name)
        yield f"{folder}/bin/{name}", main
    elif name == VALIDATION:
        layer = validation.read(prefix / validation.MANIFESTS, search) if prefix else validation.find()
        assert layer
        main, manifest = layer.library, downloads.folder / validation.MANIFEST
        manifest.write_text(layer.manifest(Path(validation.LIBRARY)))
        yield f"{folder}/lib/{validation.LIBRARY}", main
        yield f"{folder}/{validation.MANIFESTS}/{manifest.name}", manifest
    else:
        driver = (
            drivers.read_all([prefix / PREFIX_MANIFESTS], search)[name] if prefix else drivers.driver(name)
        )
        main = driver.file() or driver.library
        manifest = downloads.folder / f"{name}_icd.json"
        manifest.write_text(replace(driver, library=Path(main.name)).manifest())
        yield f"{folder}/lib/{main.name}", main
        yield f"{folder}/{PREFIX_MANIFESTS}/{manifest.name}", manifest
    libraries = linking.libraries(main, search)
    if name == "vulkaninfo" and (loader := linking.find(linking.LOADER, search)):
        libraries[linking.LOADER] = loader
    for soname, library in libraries.items():
        is_its_own = prefix and library.resolve().is_relative_to(prefix.resolve())
        if is_its_own or not _RUNTIME.fullmatch(Path(soname).name):
            yield f"{folder}/lib/{soname}", library


def _prefix(name: str, downloads: Downloads) -> Path | None:
    if (folders.prefixes() / name).exists():
        return folders.prefixes() / name
    try:
        return conda.unpack(name, downloads) if CATALOG[name].conda else None
    except ToolError as error:
        downloads.say(
            f"  {error}. This host's own {name} goes instead, which needs a system at least as new."
        )
        return None


def _extract(file: Path, folder: Path) -> _Label:
    try:
        opened = file.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {file} ({error.strerror}).") from None
    try:
        with opened, zipfile.ZipFile(opened) as archive:
            with archive.open(_LABEL) as text:
                label = _Label.model_validate_json(text.read(_MAX_LABEL_BYTES))
            members = [member for member in archive.infolist() if member.filename != _LABEL]
            _require_fitting(file, label, members)
            for member in members:
                Path(archive.extract(member, folder)).chmod(0o755)
    except _UNREADABLE:
        raise InputError(
            f"{file} is damaged, or `testrack setup --export` did not make it. Copy or export it again."
        ) from None
    return label


def _require_fitting(file: Path, label: _Label, members: list[zipfile.ZipInfo]) -> None:
    if label.format != _FORMAT:
        raise InputError(f"{file} is from another version of Testrack; export it with this one.")
    if label.architecture != (own := platform.machine()):
        raise InputError(f"{file} is for {label.architecture}, and this host is {own}; export it on {own}.")
    if strays := [member.filename for member in members if not _MEMBER.fullmatch(member.filename)]:
        raise InputError(f"{file} holds {strays[0]!r}, which no export does; nothing was taken from it.")
    if sum(member.file_size for member in members) > _MAX_BYTES:
        raise InputError(f"{file} unpacks to more than {_MAX_BYTES // 10**9} GB, which no export does.")


def _as_root(name: str, carried: Path) -> Path:
    """Laid out as Debian's packages are. Tests load from there too, so the host's own libraries stay."""
    tree = carried.with_suffix(".root")
    places = {"bin": "usr/bin", "lib": folders.ROOT_LIBRARIES[0]} | {
        each: f"usr/{each}" for each in _MANIFESTS
    }
    driver = drivers.read_all([carried / PREFIX_MANIFESTS], [carried / "lib"]).get(name)
    library = validation.LIBRARY if name == VALIDATION else driver and driver.library.name
    for source, target in places.items():
        (tree / target).mkdir(parents=True)
        for file in sorted((carried / source).glob("*")):
            if source != "lib" or file.name == library or not linking.find(file.name):
                file.rename(tree / target / file.name)
    main = tree / places["lib"] / library if library else tree / places["bin"] / name
    publishing.require_loadable(main, tree / places["lib"])  # Before it replaces a file that works.
    return tree
