"""The composite action's shell steps, run as GitHub's runner documents it."""

import re
import shutil
import subprocess

import pytest
import yaml

from tests.end_to_end.desk import COMMAND_TIMEOUT_S, REPOSITORY

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())
WORKFLOW = REPOSITORY / "configs/github/workflow.yml"
SHELL_STEPS = [step for step in ACTION["runs"]["steps"] if "run" in step]


def run_action(desk, **given):
    """The steps' statuses, the workflow commands that the runner would obey, and the step summary."""
    inputs = {name: each.get("default") for name, each in ACTION["inputs"].items()} | given
    summary, statuses, log = desk.home.with_name("summary"), [], ""
    summary.touch()
    runner = {"ACTION_PATH": REPOSITORY, "WORKSPACE": desk.project, "STEP_SUMMARY": summary}
    # The first step only calls scripts/setup, which needs the network, and has made this environment.
    for step in SHELL_STEPS[1:]:
        env = {
            name: inputs[re.fullmatch(r"\${{ inputs.(\w+) }}", use)[1]] for name, use in step["env"].items()
        }
        env |= desk.env | {f"GITHUB_{name}": str(value) for name, value in runner.items()}
        argv = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(
            argv, cwd=desk.project, env=env, text=True, capture_output=True, timeout=COMMAND_TIMEOUT_S
        )
        statuses.append(done.returncode)
        log += done.stdout + done.stderr
    obeyed = re.sub(r"(?ms)^::stop-commands::(\S+)$.*?^::\1::$", "", log)
    return statuses, re.findall(r"(?m)^\s*(::.*)", obeyed), summary.read_text()


def test_a_failure_gives_a_summary_and_one_annotation_and_text_stays_text(desk):
    job = "engine/$(touch pwned) job.yaml"
    desk.write(job, "name: ci\nsuites: {ops: {command: [sh, ops.sh], files: ops.sh}}")
    desk.write("engine/src/a,b.cpp", "")
    desk.write("engine/ops.sh", "true")
    base = desk.commit("Begin")
    desk.write("engine/ops.sh", "echo /build/src/a,b.cpp:12: 5% off; echo ::error::forged; false")
    desk.commit("Break it")
    statuses, commands, summary = run_action(
        desk, job=job, base=base, virtual="swiftshader", out="my results"
    )
    assert statuses == [1, 0]
    [annotation] = commands
    assert annotation.startswith("::error title=ops failed on swiftshader-1")
    assert ",file=engine/src/a%2Cb.cpp,line=12::" in annotation
    assert "5%25 off%0A::error::forged" in annotation
    assert "New failures (1)" in summary
    assert not list(desk.project.rglob("pwned"))


def test_a_bad_job_fails_the_step_and_reports_nothing(desk):
    assert run_action(desk, job="--help") == ([2, 0], [], "")


def test_no_script_has_an_expression_pasted_into_it():
    assert not [step for step in SHELL_STEPS if "${{" in step["run"]]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_accepts_the_workflow_and_the_action(desk):
    desk.copy(REPOSITORY / "action.yml", "action.yml")
    desk.copy(WORKFLOW, ".github/workflows/swiftshader.yml")
    # actionlint reads an action's inputs but not its steps, so it is shown them as a workflow's too.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    desk.write(".github/workflows/steps.yml", yaml.safe_dump(steps))
    desk.commit("Add the workflow")
    linted = subprocess.run(["actionlint"], cwd=desk.project, text=True, capture_output=True, timeout=60)
    assert linted.returncode == 0, linted.stdout + linted.stderr
