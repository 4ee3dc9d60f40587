"""The server's side of `diverge`, with the agents' reports scripted."""

import shlex

import pytest
from sqlalchemy import select

from testrack.core.devices import Device, Health, State
from testrack.core.job_file.job import Job
from testrack.core.sources import Snapshot
from testrack.core.storage.bundle import Bundle, File
from testrack.core.vulkan.capture import CaptureComparison, Captured, Deviation, Difference, Parting
from testrack.core.vulkan.profile import Profile
from testrack.core.wire.events import Attempt, Done, Listed
from testrack.core.wire.sync import LeaseReport, Sync
from testrack.messages.questions import Divergence
from testrack.messages.submission import Selection, Submission
from testrack.reports import commands
from testrack.server.questions.answering import advance_question
from testrack.server.runs.advancing import advance
from testrack.server.runs.intake import Intake
from testrack.server.runs.leasing import dispatch
from testrack.server.runs.scopes import scoped_store
from testrack.server.runs.submitting.new_run import submit
from testrack.server.store import results, roster, runs
from testrack.server.store.schema.runs import Run
from testrack.server.store.schema.work import Lease
from tests.agent.tracer.stage import HOST

GPUS = {"mali": "Mali-G76", "adreno": "Adreno 740", "swiftshader": "SwiftShader"}
DEVICES = [
    Device(
        name=f"{driver}-1",
        facts=HOST.model_copy(update={"profile": Profile(driver=driver, gpu=gpu, vulkan="1.1")}),
        health=Health(state=State.READY),
    )
    for driver, gpu in GPUS.items()
]
RECORDING = "a" * 64
DIFFERENCE = Difference(
    dispatch=2,
    shader="conv.spv",
    inputs_agreed=True,
    binding="binding 0",
    resource="image",
    element="rgba16f",
    shape=(56, 56, 8),
    values=100_352,
    off=896,
    index=7168,
    position=(0, 32, 0),
    got="nan",
    expected="0.412",
)


def compared(count=3, **found):
    deviations = [Deviation(dispatch=number + 1, shader="conv.spv", error=0) for number in range(count)]
    return Captured(dispatches=3, comparison=CaptureComparison(deviations=deviations, **found))


@pytest.fixture
def play(tmp_path):
    """The test fails on `failing`. Each of `script` is what the suspect's agent says of one capture."""

    def tell(store, *leases):
        with store.write() as db:
            sync = Sync(role="agent", name="lab", clock=0, slots=9, devices=DEVICES, leases=leases)
            return Intake(db, [sync], lease_s=60).answer()[0].leases

    def serve(store, lease_id, attempt):
        events, sent = (), 0
        while True:
            report = LeaseReport(id=lease_id, holder="it", sent=sent, events=events, idle=True)
            if not (reply := tell(store, report)["it"]).work:
                return
            sent += len(events)
            events = (attempt(reply) if reply.work.tests else Listed(tests=["model", "more"]), Done())

    def run(*script, question, test="model", device=None, failing="mali-1", vanishes=False, **suite):
        script, captured_on = list(script), []

        def attempt(reply):
            capture = reply.work.tracing.capture
            captured = capture and (script.pop(0) if capture.against else Captured(recording=RECORDING))
            captured_on.extend([reply.device] if capture else [])
            fails = reply.device == failing and not (capture and vanishes)
            return Attempt(
                test=reply.work.tests[0], outcome="failed" if fails else "passed", captured=captured
            )

        with scoped_store(tmp_path) as store:
            tell(store)
            program = File(sha256=store.blobs.put([b"#"]), size=1)
            with store.write() as db:
                submission = Submission(
                    job=Job.model_validate({"name": "job", "suites": {"it": {"gtest": "t", **suite}}}),
                    source=Snapshot(bundle=store.blobs.put_bundle(Bundle(files={"t": program}))),
                    selections=[Selection(suite="it", tests=[test])],
                    device=device,
                    question=question,
                    command=("testrack", "run", "my job.yaml", "--direct", "--repeat", "500", "--", "-x"),
                )
                run_id = submit(db, submission).id
            for _ in range(100):
                with store.write() as db:
                    if not (open_runs := db.scalars(select(Run).filter_by(finished_at=None)).all()):
                        parent = db.get_one(Run, run_id)
                        return runs.report(db, parent), list(results.every(db, parent)), captured_on
                    for each in open_runs:
                        if advance(db, each, roster.candidates(db)):
                            advance_question(db, each)
                    dispatch.grant(db, open_runs, roster.candidates(db))
                    leases = db.scalars(select(Lease.id)).all()
                for lease_id in leases:
                    serve(store, lease_id, attempt)
        pytest.fail("the run did not end")

    return run


AGAINST = Divergence(reference="SwiftShader")


def test_the_gpu_on_which_it_fails_is_compared_and_the_answer_is_in_the_users_terms(play):
    report, _, captured_on = play(compared(difference=DIFFERENCE), question=AGAINST)
    answer = report.answer
    assert (answer.ending, answer.dispatch, answer.shader, answer.index) == ("found", 2, "conv.spv", 7168)
    assert captured_on == ["swiftshader-1", "mali-1"]
    assert report.sections[0].lines[:2] == (
        "Dispatch 2 of 3, conv.spv, is the first to differ on Mali-G76.",
        "Its inputs agreed. Binding 0 (rgba16f image, 56x56x8): 896 of 100,352 values are off; "
        "the first is at [0, 32, 0]: nan instead of 0.412.",
    )
    assert "also ran on Adreno 740" in report.sections[0].lines[-1]


def test_the_suspect_can_be_chosen_and_the_reference_need_not_be_the_suites(play):
    report, found, captured_on = play(compared(), question=AGAINST, device="adreno*", devices={"gpu": "a"})
    assert (report.status, report.answer.ending) == ("passed", "same")
    assert ([each.device for each in found], captured_on) == (["adreno-1"], ["swiftshader-1", "adreno-1"])


def test_one_gpu_is_repeated_until_it_disagrees_with_itself(play):
    report, _, captured_on = play(compared(), compared(difference=DIFFERENCE), question=Divergence(repeat=5))
    assert (report.answer.ending, report.answer.comparisons, captured_on) == ("found", 2, ["mali-1"] * 3)


def test_a_failure_that_capture_hides_is_said(play):
    report, _, _ = play(compared(), question=AGAINST, vanishes=True)
    assert any("Capture makes the failure vanish" in line for line in report.sections[0].lines)


@pytest.mark.parametrize(
    ("captured", "ending", "words"),
    [
        (compared(1, parting=Parting(dispatch=2, suspect="a.spv", reference="")), "different_work", "absent"),
        (compared(2), "unobserved", "only 2 of 3 dispatches"),
        (Captured(comparison=CaptureComparison()), "unobserved", "no compute dispatch"),
        (Captured(failure="it is static"), "unobserved", "on Mali-G76, it is static"),
        (None, "unobserved", "under capture on Mali-G76"),
    ],
)
def test_what_was_not_compared_is_never_the_same(play, captured, ending, words):
    report, _, _ = play(captured, question=AGAINST, failing=None, device="mali")
    assert (report.answer.ending, report.status) == (ending, "error" if ending == "unobserved" else "failed")
    assert words in " ".join(report.sections[0].lines)


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"test": "mo*"}, "names 2 tests"),
        ({"test": "typo"}, "no such test"),
        ({"device": "swiftshader"}, "no GPU but the reference"),
        ({"device": "powervr"}, "powervr is not its name"),
        ({"question": Divergence(reference="powervr")}, "the reference, powervr, did not run"),
    ],
)
def test_a_question_that_has_no_answer_says_why(play, asked, words):
    report, _, captured_on = play(**{"question": AGAINST} | asked)
    assert (report.answer.ending, captured_on) == ("unobserved", [])
    assert words in report.answer.reason


def test_a_failure_on_one_gpu_that_passes_on_another_gives_the_command(play):
    report, found, _ = play(question=None, each="gpu")
    hints = [shlex.split(commands.diverge_command(report, each)) for each in found if each.passes_on]
    options = "--direct --out testrack-results-rerun --suite it --test model"
    sides = "--device mali:Mali-G76 --reference swiftshader -- -x"
    assert hints == [["testrack", "diverge", "my job.yaml", *options.split(), *sides.split()]]
