import pytest

from testrack.agent.virtual.offer import direct_devices
from testrack.core.vulkan.profile import read_profile


@pytest.fixture(scope="session")
def real_profiles(tmp_path_factory):
    """What the real vulkaninfo says about the two software drivers."""
    script = 'vulkaninfo --json -o "$TMPDIR/report" >&2 && cat "$TMPDIR/report"'
    with direct_devices({"swiftshader": 1, "lavapipe": 1}, tmp_path_factory.mktemp("home")) as links:
        reports = {name.removesuffix("-1"): link.run(script).text for name, link in links.items()}
    return {driver: read_profile(report, driver) for driver, report in reports.items()}
