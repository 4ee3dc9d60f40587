"""What is assumed of what a device says about itself, and of Android's services."""

import re

from testrack.agent.assumptions.bench import Assumption, Bench, require
from testrack.agent.health import fitness, parsers
from testrack.agent.health.probe import probe
from testrack.core.harnesses.backtraces import frames
from testrack.core.job_file.job import OutputRules
from testrack.core.outcomes import Outcome
from testrack.core.vulkan.profile import NO_VULKAN

_THERMAL_API = 29
_PLAUSIBLE_C = (-30, 100)
_PROBED = r"^@@|^\[ro\.(build\.version\.sdk|product\.cpu\.abi\w*)\]|^MemTotal|^Filesystem|\d+ +\d+% /"


def _facts(bench: Bench) -> str | None:
    bench.link.relevant = _PROBED
    report = probe(bench.link)
    require(not (reason := fitness.too_old(report.facts)), str(reason))
    require("unknown" not in report.facts.abis, "its ABIs cannot be read")
    require(report.facts.memory_bytes, "its memory cannot be read")
    require(report.vitals.storage_free_bytes is not None, "its free storage cannot be read")
    rest = fitness.needs_rest(report.vitals, bench.settings)
    return rest and f"a run would wait, as it is {rest}"


def _battery(bench: Bench) -> str | None:
    bench.link.relevant = r"^\s*(present|level|scale|temperature):|UPDATES STOPPED"
    text = bench.link.run("dumpsys battery").text
    if "present: false" in text:
        return "it has none"
    battery = parsers.read_battery(text)
    require("UPDATES STOPPED" not in text, "its values are frozen; run `adb shell dumpsys battery reset`")
    require(battery.percent is not None and 0 <= battery.percent <= 100, f"it reads as {battery}")
    require(_is_plausible(battery.temperature_c), f"it reads as {battery}")
    return None


def _thermal(bench: Bench) -> str | None:
    if (bench.report.facts.api or 0) < _THERMAL_API:
        return "there is none before Android 10, so only the battery's temperature counts"
    bench.link.relevant = r"Thermal Status|HAL|mValue="
    thermal = parsers.read_thermal(bench.link.run("dumpsys thermalservice").text)
    require(thermal.status is not None, "it gives no thermal status")
    if thermal.temperature_c is None:
        return "it gives no temperature of the skin or the battery"
    require(_is_plausible(thermal.temperature_c), f"it reads as {thermal}")
    return None


def _is_plausible(temperature_c: float | None) -> bool:
    return temperature_c is not None and _PLAUSIBLE_C[0] < temperature_c < _PLAUSIBLE_C[1]


def _logcat(bench: Bench) -> None:
    bench.link.relevant = "testrack"
    rules = OutputRules(source="logcat", require=("^from the doctor$",))
    attempt = bench.test("log", "-t", "testrack", "from the doctor", output=rules)
    require(attempt.outcome is Outcome.PASSED, attempt.message)


def _tombstone(bench: Bench) -> None:
    attempt = bench.test("sh", "-c", "echo $$; kill -SEGV $$")
    pid = re.escape(attempt.log.partition(b"\n")[0].decode(errors="replace"))
    bench.link.relevant = rf"pid\W+{pid}\b|backtrace:|#\d+ .* /(system|apex)/"
    require(attempt.outcome is Outcome.CRASHED, "SIGSEGV did not end the program")
    require(b"--- crash buffer ---" in attempt.log, "no entry was found for the process")
    require(frames(attempt.log.decode(errors="replace")), "its backtrace cannot be read")


def _kill(bench: Bench) -> str | None:
    attempt = bench.test("sh", "-c", "kill -KILL $$")
    require(attempt.cause, "it has no cause")
    return "the kernel's log is closed, so running out of memory is `killed`" * ("memory" in attempt.message)


def _vulkan(bench: Bench) -> str | None:
    override = bench.settings.overrides.get(bench.name)
    if override and override.profile:
        return "not asked, since the settings give it a profile"
    is_fatal = bench.profiles.is_fatal(bench.name, bench.report)
    require(not is_fatal, "not asked, since that once took down a phone of this build")
    profile = bench.profiles.ask(bench.name, bench.link, bench.report)
    require(profile, "its report is not usable, so its capabilities are unknown")
    if profile is None or profile == NO_VULKAN:
        return "it has no Vulkan"
    return f"{profile.gpu}, {profile.driver} {profile.driver_version}, Vulkan {profile.vulkan}"


FACTS: dict[str, Assumption] = {"Its version, ABIs, memory and free storage can be read": _facts}
ANDROID: dict[str, Assumption] = {
    "The battery can be read": _battery,
    "The thermal service can be read": _thermal,
    "logcat gives a process's lines since its start": _logcat,
    "A crash leaves a backtrace in the crash buffer": _tombstone,
    "A kill is explained": _kill,
}
VULKAN: dict[str, Assumption] = {"The Vulkan driver gives a report": _vulkan}
