"""What the base's behaviour says about a change."""

from testrack.core.job_file.job import Expectation, Job, Selector
from testrack.core.outcomes import Verdict
from testrack.messages.answers import Trial
from testrack.messages.results import Judgement, Result
from testrack.server.questions import trials, wording


def is_excused(result: Result, base: Trial) -> bool:
    """Every way in which the test failed was seen on the base too."""
    ways = set(trials.signatures(result))
    return bool(ways) and ways <= set(base.signatures)


def rejudged(judgement: Judgement, result: Result, base: Trial, doubt: str) -> Judgement:
    """`doubt` says why the same failure on the base would prove nothing."""
    verdict, how = judgement.verdict, ""
    if doubt and is_excused(result, base):
        how = f", in the same way. That excuses nothing, since {doubt}"
    elif is_excused(result, base):
        verdict, how = Verdict.BROKEN_ON_BASE, ", in the same way"
    elif base.failures:
        how = f", in another way: {wording.gist(base.message)}"
    note = f"{judgement.note} On the base, it {wording.behaviour(base)}{how}.".strip()
    return judgement.model_copy(update={"verdict": verdict, "note": note})


def job_for_base(submitted: Job, of_base: Job) -> Job:
    """The base's own builds, suites and expectations. The devices are those that the change ran on."""
    suites = {name: each.model_copy(update={"devices": Selector()}) for name, each in of_base.suites.items()}
    return submitted.model_copy(
        update={"builds": of_base.builds, "suites": suites, "expectations": of_base.expectations}
    )


def added_expectations(of_change: Job, of_base: Job) -> tuple[Expectation, ...]:
    """An entry that was widened or prolonged counts; one whose reason was reworded does not."""
    old = {entry.model_dump_json(exclude={"reason"}) for entry in of_base.expectations}
    return tuple(
        entry for entry in of_change.expectations if entry.model_dump_json(exclude={"reason"}) not in old
    )
