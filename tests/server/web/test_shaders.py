"""The page Shaders."""

import re

from playwright.sync_api import expect

from testrack.cli.commands.shaders import shaders
from testrack.messages.submission import Selection
from testrack.server.store import roster
from testrack.server.store.database import Store
from tests.core.vulkan.shaders import compiled, int8
from tests.server.web.conftest import served
from tests.server.web.played import LLVMPIPE, SUITE, passing


def test_shaders_cover_the_job_after_a_run_of_one_suite(site, played, page):
    played.files |= {"add.spv": compiled(), "int8.spv": int8()}
    played.job = {"suites": {name: SUITE | {"shaders": f"{name}.spv"} for name in ("add", "int8")}}
    played.play(passing("t"), selections=[Selection(suite="add")])
    page.goto(f"{site.url}/shaders")
    expect(page.locator(".notice")).to_contain_text("left out int8")
    played.play(passing("t"))
    played.play(passing("t"), selections=[Selection(suite="add")])
    played.play(passing("t"), selections=[Selection(suite="int8", tests=["t"])])
    page.reload()
    expect(page.locator(".coverage .name")).to_have_text(["add.spv", "int8.spv"])
    expect(page.locator(".notice")).to_have_count(0)
    expect(page.locator(".coverage thead small")).to_contain_text([LLVMPIPE, "SwiftShader Device"])


def test_a_drained_device_can_still_run_what_it_can(site, played, page, tmp_path, monkeypatch, capsys):
    played.files["int8.spv"] = int8()
    played.job = {"suites": {"ops": SUITE | {"shaders": "int8.spv"}}}
    played.play(passing("t"))
    with site.store.write() as db:
        roster.drain(db, roster.named(db, "lavapipe"), "new fan")
    played.play(passing("t"))
    page.goto(f"{site.url}/shaders")
    expect(page.locator(".coverage .badge")).to_have_text(["supported", "unsupported"])
    expect(page.locator("main")).not_to_contain_text("No device can run")

    (module := tmp_path / "int8.spv").write_bytes(int8())
    monkeypatch.setenv("TESTRACK_TOKEN", site.tokens["read"])
    monkeypatch.setenv("TESTRACK_HOME", str(tmp_path / "home"))
    shaders([module], server=site.url)
    heading, *rest = capsys.readouterr().out.splitlines()
    assert (heading.split()[2:], rest[-1]) == (["lavapipe", "swiftshader"], "Every module has a device.")


def test_two_builds_that_write_different_modules_to_one_path_get_a_row_each(desk, broker):
    (desk.project / "plain").write_bytes(compiled())
    (desk.project / "narrow").write_bytes(int8())
    builds = {
        name: {"command": ["cp", name, "op.spv"], "outputs": ["op.spv"]} for name in ("narrow", "plain")
    }
    desk.job(
        {name: {"build": name, "command": ["true"], "shaders": "op.spv"} for name in builds}, builds=builds
    )
    run = desk.run().expect(0)

    rows = run.report["shaders"]["rows"]
    assert [(row["modules"], row["builds"], row["devices"]["swiftshader-1"]["support"]) for row in rows] == [
        (["op.spv"], ["narrow"], "unsupported"),
        (["op.spv"], ["plain"], "supported"),
    ]
    assert "1 needs Int8 (shaderInt8 is off): op.spv (from narrow)" in run.stdout
    with served(Store(desk.home), broker) as site:
        assert re.findall(r">from (\w+)<", site.get("/shaders").text) == ["narrow", "plain"]
