import subprocess

import pytest

from jobs.devices import Facts
from jobs.spec.job import Selector
from orchestrator.scheduling.eligibility import Candidate, Fit
from orchestrator.scheduling.reasons import unmet_choices

PHONE = Facts(platform="android-x86_64", abis=("x86_64",), api=34, linux_loader=False)
HOST = Facts(platform="linux-x86_64", abis=("x86_64",))


@pytest.mark.parametrize(
    ("flags", "runs_on"),
    [([], [HOST]), (["-Wl,--dynamic-linker=/system/bin/linker64"], [PHONE]), (["-static"], [PHONE, HOST])],
)
def test_a_program_goes_only_where_its_dynamic_linker_is(tmp_path, flags, runs_on):
    command = ["x86_64-linux-gnu-gcc", *flags, "-xc", "-", "-o", tmp_path / "app"]
    subprocess.run(command, input=b"int main() {}", check=True, timeout=60)
    fit = Fit().for_programs([tmp_path / "app"])
    assert [facts for facts in (PHONE, HOST) if fit.objection("it", facts) is None] == runs_on


def test_what_a_selector_lists_in_vain_is_named():
    devices = [Candidate(1, "tern", 1, PHONE, 1, ready=True, free=True)]
    fit = Fit(selector=Selector(platform=("android", "linux"), name=("te*", "gull")))
    assert unmet_choices([fit], devices) == ["name gull", "platform linux"]
