"""Faults survived by a farm on PostgreSQL, with two agents and a builder."""

import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from tests.end_to_end.chaos import FAULTS, LONG_FAULTS, chaotic_farm
from tests.end_to_end.desk import SCRIPTED_GTEST
from tests.end_to_end.parts import postgres_cluster

_AT_LEAST = 200
_MOST_ROUNDS = 60
_FAULTS_A_RUN = 10
_TESTS = 150


def measure(scratch: Path) -> Iterator[Figure]:
    program = scratch / "scripted"
    subprocess.run(["g++", "-std=c++17", SCRIPTED_GTEST, "-o", program, "-lgtest", "-pthread"], check=True)
    struck: Counter[str] = Counter()
    survived = rounds = 0
    with postgres_cluster() as postgres, chaotic_farm(scratch / "farm", postgres, program, seed=1) as chaos:
        while struck.total() < _AT_LEAST and rounds < _MOST_ROUNDS:
            faults, wrongs = chaos.round(chaos.chance.choices(FAULTS + LONG_FAULTS, k=_FAULTS_A_RUN), _TESTS)
            struck += faults
            survived += 0 if wrongs else faults.total()
            rounds += 1
            for wrong in wrongs:
                print(f"  run {rounds}: {wrong}", flush=True)
    kinds = ", ".join(f"{count} {fault}" for fault, count in struck.most_common())
    print(f"  {rounds} runs met: {kinds}")
    yield Figure("faults that struck during a run", struck.total(), "faults", at_least=_AT_LEAST)
    yield Figure("of those, in runs that ended right", survived, "faults", at_least=struck.total())
