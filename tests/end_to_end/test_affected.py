"""`testrack run --base --affected`, with a real Vulkan program under the tracer."""

from tests.agent.tracer.stage import SCENES, longer

TESTS = "A.runs=@dispatch:a submit;A.loads=@pipeline:a;A.other=@dispatch:b submit;A.plain=pass"


def test_only_the_tests_of_a_changed_shader_run_and_a_changed_one_without_tests_is_named(
    desk, scripted, compile_cpp
):
    def compile_shaders(**lengths):
        for name, words in lengths.items():
            (desk.project / f"{name}.spv").write_bytes(longer(words))

    desk.copy(compile_cpp(SCENES, "-shared", "-fPIC", "-lvulkan", "-pthread"), "scenes.so")
    suite = scripted(TESTS, files="scenes.so", shaders="*.spv")
    desk.job({"ops": suite, "cpu": {"command": ["true"]}})
    compile_shaders(a=1, b=2, idle=3, idle_and_unchanged=4)
    desk.commit("Base")
    desk.run().expect(0)
    compile_shaders(a=5, idle=6)

    finished = desk.run("--base", "main", "--affected").expect(0)

    assert finished.outcomes == {"A.runs": "passed", "A.loads": "passed"}
    assert {each["suite"]: each["tests"] for each in finished.report["left_out"]} == {"ops": 2, "cpu": 1}
    assert "PASSED: 2 passed; 3 left out" in finished.stdout
    answer = finished.report["answer"]
    assert (answer["untested_shaders"], answer["lost"]) == (["idle.spv"], [])
    assert "Changed shaders that no test ran" in finished.stdout
