"""The main job: the example engine, built, pushed and tested on real drivers."""

import json
import re
import shlex

import numpy as np
from junitparser import JUnitXml

from tests.end_to_end.desk import REPOSITORY
from tests.end_to_end.planting import planted

BUDGET_TEST = "VulkanComputeAPITest.texture_tensor_ubo_metadata_budget_test"
ENGINE = "examples/vulkan-engine"


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def test_the_example_on_one_driver_and_then_on_two(desk):
    """One test, since a clean build is what takes the time."""
    desk.copy(REPOSITORY / ENGINE, ENGINE)
    desk.copy(REPOSITORY / "configs", "configs")
    edit(desk.project / "configs/drivers.yaml", "name: drivers", "name: swiftshader-ci")  # One build folder.
    desk.commit("Add the engine")
    it_goes_green_repeats_for_free_and_goes_red_with_a_budget_of_two(desk)
    desk.git("restore", ".")
    each_driver_gets_the_shaders_that_it_can_run_and_their_logits_agree(desk)
    desk.git("restore", ".")
    a_fault_on_one_driver_is_traced_to_its_dispatch(desk)


def it_goes_green_repeats_for_free_and_goes_red_with_a_budget_of_two(desk):
    demo = {"job": "configs/swiftshader-ci.yaml", "virtual": "swiftshader=2"}

    first = desk.run(**demo).expect(0)
    assert first.outcomes[BUDGET_TEST] == "passed"
    assert {result["device"] for result in first.report["results"]} == {"swiftshader-1", "swiftshader-2"}
    assert first.results["classification"]["metrics"]["accuracy"] > 0.9
    assert [build["state"] for build in first.report["builds"]] == ["built"]
    assert first.report["bytes_pushed"] > 0
    assert first.report["shaders"]["unrunnable"] == ["out/shaders/linear_int8.spv"]
    assert JUnitXml.fromfile(str(desk.out / "junit.xml")).tests == len(first.results)
    assert not (desk.project / ENGINE / "out").exists()

    second = desk.run(**demo).expect(0)
    assert [build["state"] for build in second.report["builds"]] == ["cached"]
    assert (second.report["bytes_pushed"], second.report["timings"]["build_s"]) == (0, 0)

    edit(desk.project / ENGINE / "src/gpu/texture_tensor.cpp", "FieldBudget = 5;", "FieldBudget = 2;")
    red = desk.run("--suite", "engine", **demo).expect(1)
    assert {test for test, outcome in red.outcomes.items() if outcome == "failed"} == {BUDGET_TEST}
    assert red.results[BUDGET_TEST]["verdict"] == "new"
    assert red.report["dirty"]
    assert "budget is 2" in red.stdout
    assert BUDGET_TEST in (desk.out / "summary.md").read_text()

    rerun = next(line for line in red.stdout.splitlines() if "--test" in line)
    pasted = desk.start(*shlex.split(rerun[rerun.index("testrack run") :])[1:])
    again = desk.finish(pasted, desk.out.with_name("results-rerun"))
    assert again.expect(1).outcomes == {BUDGET_TEST: "failed"}
    assert f"run {red.report['id']} " in (desk.out / "summary.md").read_text()


def each_driver_gets_the_shaders_that_it_can_run_and_their_logits_agree(desk):
    results = desk.run(job="configs/drivers.yaml", virtual="swiftshader,lavapipe").expect(0).report["results"]
    skips = {
        (each["test"].split(".")[0], each["driver"]): each
        for each in results
        if (each["suite"], each["outcome"]) == ("engine", "skipped")
    }
    assert set(skips) == {("Int8Test", "swiftshader"), ("ImageArrayTest", "lavapipe")}
    for word in ("linear_int8.spv", "Int8", "shaderInt8"):
        assert word in skips["Int8Test", "swiftshader"]["message"]
    logits = [np.load(path) for path in (desk.out / "files").rglob("logits.npy")]
    assert [each.shape for each in logits] == [(360, 10)] * 2

    edit(desk.project / "configs/drivers.yaml", "  engine:\n    each: driver\n", "")
    shared = desk.run("--suite", "engine", job="configs/drivers.yaml", virtual="swiftshader,lavapipe").expect(
        0
    )
    assert set(shared.outcomes.values()) == {"passed"}
    drivers = {test.split(".")[0]: result["driver"] for test, result in shared.results.items()}
    assert (drivers["Int8Test"], drivers["ImageArrayTest"]) == ("lavapipe", "swiftshader")

    modules = next(desk.home.rglob("out/shaders"))
    table = desk.testrack("shaders", modules, "--virtual", "swiftshader", "--json").expect(0)
    assert json.loads(table.stdout)["unrunnable"] == [str(modules / "linear_int8.spv")]


def a_fault_on_one_driver_is_traced_to_its_dispatch(desk):
    network = {"job": "configs/drivers.yaml", "virtual": "swiftshader,lavapipe"}
    with planted(desk.project / ENGINE, "relu", count=180, index=17):
        red = desk.run("--suite", "engine", "--test", "NetworkTest.two_layers", **network).expect(1)
        command = shlex.split(re.search("testrack (diverge .*)", red.stdout)[1])
        answer = desk.testrack(*command, "--out", desk.out).expect(1).report["answer"]
    found = [answer[key] for key in ("ending", "dispatch", "dispatches", "shader", "index")]
    assert found == ["found", 2, 3, "out/shaders/relu.spv", 17]
    outputs = [np.load(path) for path in sorted((desk.out / "files/divergence").glob("*output*.npy"))]
    assert np.flatnonzero(abs(outputs[0] - outputs[1]) > 0.4).tolist() == [17]
    assert (desk.out / "report.html").read_text().count('<rect class="off"') == 2
