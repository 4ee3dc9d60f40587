"""Questions on a real history of the example engine. One test, since a clean build is dear."""

from tests.end_to_end.desk import REPOSITORY

UBO = "VulkanComputeAPITest.texture_tensor_ubo_metadata_budget_test"
REGRESSION = "VulkanComputeAPITest.dispatch_sees_earlier_results"
VIRTUAL = ("--virtual", "swiftshader=1")


def swap(desk, name, old, new):
    text = (desk.project / name).read_text()
    assert old in text
    desk.write(name, text.replace(old, new))


def test_a_regression_is_told_from_an_old_failure_and_bisected_and_the_ubo_fix_is_proven(desk):
    desk.copy(REPOSITORY / "examples/vulkan-engine", ".")
    build = {
        "cmake": {"preset": "linux-x86_64", "targets": ["vulkan_engine_test"]},
        "outputs": ["out/bin", "out/shaders"],
    }
    suite = {"build": "linux", "gtest": "out/bin/vulkan_engine_test", "filter": "VulkanComputeAPITest.*"}
    desk.job({"engine": suite}, builds={"linux": build})
    swap(desk, "src/gpu/texture_tensor.cpp", "kMetadataFieldBudget = 5", "kMetadataFieldBudget = 4")
    desk.commit("Start with too small a budget")
    desk.git("switch", "--quiet", "--create", "feature")
    swap(desk, "shaders/relu.comp", "void main", "nonsense main")
    desk.commit("Break the build")
    swap(desk, "shaders/relu.comp", "nonsense main", "void main")
    desk.commit("Mend the build")
    swap(desk, "shaders/relu.comp", "max(x[i], 0.0)", "abs(x[i])")
    culprit = desk.commit("Simplify relu")
    desk.write("notes.md", "Later work.\n")
    desk.commit("Add notes")

    compared = desk.run("--base", "main").expect(1)
    verdicts = {test: result["verdict"] for test, result in compared.results.items() if result["verdict"]}
    assert verdicts == {REGRESSION: "new", UBO: "broken_on_base"}

    bisected = desk.testrack(
        "bisect", "job.yaml", "--good", "main", "--bad", "feature", "--test", REGRESSION, *VIRTUAL
    )
    assert bisected.expect(0).stdout.splitlines()[-1] == culprit

    swap(desk, "src/gpu/texture_tensor.cpp", "kMetadataFieldBudget = 4", "kMetadataFieldBudget = 5")
    proven = desk.testrack("prove", "job.yaml", "--base", "HEAD", "--test", UBO, *VIRTUAL).expect(0)
    assert "Proven" in proven.stdout
    assert "its budget is 4 metadata fields" in proven.stdout
    assert "Taken out: src/gpu/texture_tensor.cpp" in proven.stdout
    assert desk.git("status", "--porcelain", "-uno") == "M src/gpu/texture_tensor.cpp"
