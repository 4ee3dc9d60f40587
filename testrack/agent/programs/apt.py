"""Debian packages as plain files, never installed. apt gets private state, and so needs no root."""

from collections.abc import Sequence
from pathlib import Path

from testrack.agent.programs import folders, obstacles
from testrack.agent.programs.catalog import CATALOG
from testrack.agent.programs.downloading import Downloads
from testrack.core.errors import ToolError

_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"

# The system's hooks would clean its package cache and wake its services.
_CONFIG = """
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear Acquire::IndexTargets::deb::DEP-11;
#clear Acquire::IndexTargets::deb::Contents-deb;
Acquire::Languages "none";
Acquire::Retries "2";
APT::Default-Release "";
APT::Install-Recommends "false";
Debug::NoLocking "true";
Dir::Cache "{work}";
Dir::Cache::Archives "{work}";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Etc::Preferences "{work}/preferences";
Dir::Etc::PreferencesParts "-";
Dir::Etc::SourceList "{work}/sources.list";
Dir::Etc::SourceParts "-";
Dir::Log "{work}";
Dir::State::extended_states "{work}/extended_states";
Dir::State::Lists "{lists}";
"""

# Debian 12 has adbd only in its backports.
_BACKPORTS = "bookworm-backports"
_PREFERENCES = f"Package: adb adbd android-*\nPin: release n={_BACKPORTS}\nPin-Priority: 990\n"

# SwiftShader needs only the C and C++ runtimes; its package's dependencies are the browser's.
_WITHOUT_DEPENDENCIES = {"chromium-common"}


def sources(targets: str, codename: str) -> str:
    """A sources.list for Debian, from the system's own "SUITE URI" lines."""
    offered = [line.split() for line in targets.splitlines()]
    releases = (codename, "stable", "oldstable", "oldoldstable")

    def serving(suffix: str) -> list[str]:
        return [uri for release in releases for suite, uri in offered if suite == release + suffix]

    # Other vendors also name suites after the release, but only Debian has -updates.
    mirrors = serving("-updates") or serving("")
    if not mirrors:
        raise ToolError(f"apt's sources name no mirror of Debian {codename}")
    suites = [(mirrors[0], ""), (mirrors[0], "-updates")]
    suites += [(mirrors[0], "-backports")] if _BACKPORTS.startswith(f"{codename}-") else []
    suites += [(uri, "-security") for uri in serving("-security")[:1]]
    return "".join(f"deb [signed-by={_KEYRING}] {uri} {codename}{suffix} main\n" for uri, suffix in suites)


def unpack(names: Sequence[str], tree: Path, downloads: Downloads) -> dict[str, str]:
    """Unpack their packages, and what the system lacks of the dependencies. Gives why some are not there."""
    apt_get = ["apt-get", "-qq", "-c", str(_configure(downloads))]
    downloads.say("Reading Debian's lists of packages")
    stale = ""
    try:
        downloads.run("apt", [*apt_get, "update", "--error-on=any"])
    except ToolError as error:
        stale = str(error)  # A suite that is gone costs only the packages that no other has.
    failures = {}
    for name in names:
        package = CATALOG[name].debian
        verb = ["download"] if package in _WITHOUT_DEPENDENCIES else ["install", "-d", "--reinstall"]
        downloads.say(f"Fetching {name} from Debian")
        try:
            downloads.run("apt", [*apt_get, *verb, package])
        except ToolError as error:
            failures[name] = stale or str(error)
    for archive in downloads.folder.glob("*.deb"):
        downloads.run("dpkg-deb", ["dpkg-deb", "--extract", archive, tree])
    return failures


def _configure(downloads: Downloads) -> Path:
    query = ["indextargets", "--no-release-info", "--format=$(RELEASE) $(REPO_URI)", "Component: main"]
    targets = downloads.run("apt", ["apt-get", *query])
    work, lists = downloads.folder, folders.indexes() / "apt"
    (lists / "partial").mkdir(parents=True, exist_ok=True)
    (work / "sources.list").write_text(sources(targets, obstacles.system().get("VERSION_CODENAME", "sid")))
    (work / "preferences").write_text(_PREFERENCES)
    config = work / "apt.conf"
    config.write_text(_CONFIG.format(work=work, lists=lists))
    return config
