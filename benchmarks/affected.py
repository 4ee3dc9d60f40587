"""`--affected` beside the full run, over seeded mutations of the example's shaders, on two drivers."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import mean, median

from benchmarks.figures import Figure
from benchmarks.mutations import mutations
from tests.end_to_end.desk import REPOSITORY, Desk

MUTATIONS = 24
SEED = 1
DRIVERS = "swiftshader=1,lavapipe=1"

Results = dict[tuple[str, str, str], dict]


def run(desk: Desk, *words: str) -> Results:
    finished = desk.run(*words, virtual=DRIVERS)
    report = finished.report
    assert finished.status in (0, 1) and all(each["state"] != "failed" for each in report["builds"]), report
    return {(each["suite"], each["group"], each["test"]): each for each in report["results"]}


def failures(results: Results) -> set[tuple[str, str, str]]:
    return {key for key, result in results.items() if result["verdict"]}


def commit_example(desk: Desk) -> None:
    desk.copy(REPOSITORY / "examples/vulkan-engine", ".")
    desk.copy(REPOSITORY / "configs/shared/engine.yaml", "engine.yaml")
    on_each = {"each": "driver", "retries": 0}
    desk.job({"engine": on_each, "classification": on_each}, include="engine.yaml", speed={"pairs": 0})
    desk.commit("Base")


def measure(scratch: Path) -> Iterator[Figure]:
    commit_example(desk := Desk(scratch))
    base = run(desk)
    assert not failures(base)
    times_s = {key: each["duration_s"] for key, each in base.items() if each["outcome"] == "passed"}
    trials = []
    for mutation in islice(mutations(desk.project / "shaders", SEED), MUTATIONS):
        with mutation.applied():
            trials.append((failures(run(desk)), run(desk, "--base", "main", "--affected")))
    assert len(trials) == MUTATIONS
    yield Figure(
        "mutations that fail the full run",
        sum(bool(full) for full, _ in trials),
        f"of {MUTATIONS}",
        at_least=MUTATIONS * 2 / 3,
    )
    yield Figure("failures in the full runs", sum(len(full) for full, _ in trials), "tests")
    missed = sum(len(full - failures(affected)) for full, affected in trials)
    yield Figure("of those, not caught with --affected", missed, "tests", at_most=0)
    for name, weights in {"tests": dict.fromkeys(times_s, 1), "test time": times_s}.items():
        shares = [100 * sum(weights.get(key, 0) for key in ran) / sum(weights.values()) for _, ran in trials]
        yield Figure(f"share of {name} that ran, median", median(shares), "%")
        yield Figure(f"share of {name} that ran, mean", mean(shares), "%")
