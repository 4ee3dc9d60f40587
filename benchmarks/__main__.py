"""Measures Testrack beside its baselines, and exits with 1 if a target is missed."""

import argparse
import gc
import sys
import tempfile
from importlib import import_module
from pathlib import Path

NAMES = (
    "instant_cases",
    "heavy_tail",
    "deploy",
    "local_start",
    "watching",
    "farm_start",
    "preemption",
    "many_devices",
    "intake",
    "saturation",
    "large_run",
    "large_source",
    "large_model",
    "many_shaders",
    "many_suites",
    "long_history",
    "spirv",
    "tracing",
    "capture",
    "divergence",
    "affected",
    "speed_alarms",
    "nightly_steps",
    "chaos",
)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument("names", metavar="NAME", nargs="*", help=f"{', '.join(NAMES)}; by default, all")
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f'there is no benchmark "{min(unknown)}"; there are {", ".join(NAMES)}')
    gc.set_threshold(50_000)  # As the command does. Simulated agents live in this process.
    missed = 0
    for name in names:
        module = import_module(f"benchmarks.{name}")
        print(f"\n{name}: {str(module.__doc__).splitlines()[0]}", flush=True)
        with tempfile.TemporaryDirectory(prefix="testrack-benchmark-") as scratch:
            for figure in module.measure(Path(scratch)):
                print(f"  {figure}", flush=True)
                if figure.is_missed:
                    missed += 1
    print(f"\nTargets missed: {missed}")
    sys.exit(1 if missed else 0)


main()
