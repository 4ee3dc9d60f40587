import pytest

from testrack.agent.programs.apt import sources
from testrack.core.errors import ToolError


@pytest.mark.parametrize("release", ["bookworm", "oldstable"])
def test_backports_come_from_debians_mirror_and_not_a_vendors(release):
    targets = f"""\
bookworm http://vendor.test/
{release} http://mirror.test/debian/
{release}-updates http://mirror.test/debian/
{release}-security http://mirror.test/security/
"""
    assert [line.split()[2:4] for line in sources(targets, "bookworm").splitlines()] == [
        ["http://mirror.test/debian/", "bookworm"],
        ["http://mirror.test/debian/", "bookworm-updates"],
        ["http://mirror.test/debian/", "bookworm-backports"],
        ["http://mirror.test/security/", "bookworm-security"],
    ]


def test_a_freshly_bootstrapped_systems_one_source_is_enough():
    assert "http://mirror.test/ bookworm-backports" in sources("bookworm http://mirror.test/\n", "bookworm")


def test_sources_without_debian_are_refused():
    with pytest.raises(ToolError, match="no mirror of Debian bookworm"):
        sources("nodistro http://vendor.test/\n", "bookworm")


def test_debian_13_needs_no_backports():
    assert "backports" not in sources("trixie http://mirror.test/\n", "trixie")
