"""The page Speed."""

from playwright.sync_api import expect

from testrack.core.vulkan.use import GpuUse
from tests.server.web.history import MARKUP
from tests.server.web.played import SUITE, failing, passing


def test_metrics_stand_side_by_side_for_the_gpus_from_the_branchs_own_runs(site, played, page):
    def measuring(latency):
        use = GpuUse(seen="work", peak_memory_bytes=4000)
        return [*passing(MARKUP, metrics={MARKUP: latency}), *passing("plain", duration_s=2, gpu_use=use)]

    played.job = {"suites": {"ops": SUITE | {"metrics": {"latency": "latency: (.*)"}}}}
    played.play(measuring(10), "a", device="lavapipe")
    played.play(measuring(10), "b", on={"swiftshader": measuring(30)})
    played.play(measuring(100), "c", on={"swiftshader": measuring(31)})
    played.play(measuring(1), "d", pr=7)
    page.goto(site.url)
    page.get_by_role("link", name="Speed").click()

    expect(page.locator(".speeds thead th")).to_contain_text(["Metric", "llvmpipe", "SwiftShader"])
    expect(page.locator(".speeds .last")).to_have_text(["last 100 +900%", "last 31"])
    left, right = (
        [each.get_attribute("cx") for each in plot.locator("circle").all()]
        for plot in page.locator(".plot").all()
    )
    assert (len(left), left[1:]) == (3, right)
    page.get_by_label("Every run").check()
    page.get_by_role("button", name="Show").click()
    expect(page.locator("circle.aside")).to_have_count(2)
    expect(page.locator(".speeds .last")).to_have_text(["last 100 +900%", "last 31"])
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("img").count() == 0
    page.get_by_label("Metric").select_option("Peak GPU memory")
    expect(page.locator(".speeds .last")).to_have_text(["last 4 kB"] * 2)
    page.get_by_role("link", name="plain").click()
    expect(page.locator("h1")).to_have_text("plain")


def test_a_hundred_metrics_are_paged_and_filtered_and_a_broken_benchmark_stays(site, played, page):
    played.devices.pop()
    played.job = {"suites": {"speed": {"benchmark": "t", "retries": 0}}}
    names = [f"BM_copy/{size}" for size in range(12)]
    metrics = {"real_time": 2, "cpu_time": 1}
    counters = {f"counter{number}": 3 for number in range(80)}
    wide = passing("BM_wide", metrics=counters)
    played.play([*passing(*names, metrics=metrics), *wide])
    played.play([*failing(names[0]), *passing(*names[1:], metrics=metrics), *wide])
    page.goto(f"{site.url}/speed")
    rows, following = page.locator(".speeds tbody th"), page.locator(".pager a:text('Next')")
    seen = rows.all_text_contents()
    while following.count():
        page.goto(f"{site.url}/speed{following.get_attribute('href')}")
        seen += rows.all_text_contents()
    times = [f"{name}{metric} (µs)speed" for name in names for metric in metrics]
    assert sorted(seen) == sorted([*times, *(f"BM_wide{counter}speed" for counter in counters)])
    assert site.get("/speed?q=COPY/1&metric=cpu_time").text.count("<figure>") == 3


def test_a_job_that_has_only_ever_run_with_uncommitted_changes_has_its_plots(site, played):
    played.play(passing("t", metrics={"latency": 3}), tree={"dirty": True})
    assert site.get("/speed").text.count("last 3<") == 2
