"""Repeats, and the reruns that explain failures."""

from testrack.agent.batch import execute
from testrack.core.job_file.job import Cases
from testrack.core.outcomes import AttemptRole
from testrack.core.wire.work import Order
from tests.agent.work import suite_work


def story(attempts, test):
    return [f"{attempt.role} {attempt.outcome}" for attempt in attempts if attempt.test == test]


def polluters(attempts):
    return {attempt.test: " ".join(attempt.polluters) for attempt in attempts if attempt.polluter}


def bystanders(prefix, count):
    return ";".join(f"A.{prefix}{number}=pass" for number in range(count))


def test_a_real_failure_fails_again_alone_after_all_planned_attempts(run_gtest):
    attempts = list(run_gtest("A.one=pass;A.two=segv;A.three=pass", retries=2, reruns=5))
    assert story(attempts, "A.two") == ["planned crashed", "alone crashed", "alone crashed"]
    assert [attempt.role for attempt in attempts] == [AttemptRole.PLANNED] * 3 + [AttemptRole.ALONE] * 2


def test_reruns_are_bounded(run_gtest):
    attempts = list(run_gtest("A.one=fail;A.two=fail;A.three=fail", reruns=2))
    assert [attempt.test for attempt in attempts if attempt.role is AttemptRole.ALONE] == ["A.one", "A.two"]
    assert len(list(run_gtest("A.one=pass;A.two=fail", reruns=2, retries=0))) == 2


def test_a_test_that_never_started_is_not_rerun(run_gtest):
    _trouble, attempt = run_gtest("A.one=pass", hooks={"AT_START": "segv"}, reruns=5)
    assert attempt.outcome == "not_run"


def test_the_polluter_is_named(run_gtest):
    script = f"{bystanders('a', 5)};A.leaker=leak;{bystanders('b', 6)};A.victim=no_leaks"
    attempts = list(run_gtest(script, reruns=5))
    assert story(attempts, "A.victim") == ["planned failed", "alone passed", "replay failed"]
    assert story(attempts, "A.leaker") == ["planned passed"]
    assert polluters(attempts) == {"A.victim": "A.leaker"}


def test_polluters_that_are_needed_together_are_all_named(run_gtest):
    script = f"A.x=pass;A.first=leak;{bystanders('a', 3)};A.second=leak;A.y=pass;A.victim=one_leak_at_most"
    assert polluters(run_gtest(script, reruns=1)) == {"A.victim": "A.first A.second"}


def test_one_leak_is_narrowed_down_once_for_all_its_victims(run_gtest, swiftshader):
    victims = [f"A.v{number}" for number in range(4)]
    script = f"A.first=count;A.leaker=leak;{';'.join(f'{name}=no_leaks' for name in victims)}"
    assert polluters(run_gtest(script, reruns=9)) == dict.fromkeys(victims, "A.leaker")
    count = max(swiftshader.devices[0].disk.rglob("count"), key=lambda path: path.stat().st_mtime)
    planned, replays, narrowing = 1, len(victims), 1
    assert count.stat().st_size == planned + replays + narrowing


def test_a_flaky_test_that_fails_its_replay_gets_no_polluter(run_gtest):
    attempts = list(run_gtest("A.one=pass;A.two=every_second", reruns=1))
    assert story(attempts, "A.two") == ["planned failed", "alone passed", "replay failed"]
    assert polluters(attempts) == {}


def test_a_flaky_test_that_passes_its_replay_gets_no_polluter(run_gtest):
    attempts = list(run_gtest("A.one=segv;A.two=every_fourth", reruns=2))
    assert story(attempts, "A.two") == ["planned failed", "alone passed", "replay passed"]


def test_twenty_repeats_report_five_wrong_answers_and_reruns_erase_none(run_gtest):
    attempts = list(run_gtest("A.one=every_fourth", repeat=20, reruns=5))
    assert story(attempts, "A.one") == (["planned failed"] + ["planned passed"] * 3) * 5


def test_a_repeat_with_other_files_than_the_first_fails(run_gtest):
    attempts = list(run_gtest("A.one=write_count", repeat=3, identical=True, pull=("out.txt",)))
    assert [attempt.outcome for attempt in attempts] == ["passed", "passed", "failed"]
    assert attempts[2].message == "out.txt differs from that of the first repeat."


def test_other_files_are_a_commands_own_fault_though_its_cases_pass(make_target):
    keys = {"cases": Cases(pattern=r"(?P<name>\w+)"), "pull": "out", "identical": True, "repeat": 2}
    work = suite_work(["suite"], command=("sh", "-c", "echo add; echo $$ >out"), **keys)
    own = [(each.outcome, each.sums_up) for each in execute(make_target(), work) if not each.case_of]
    assert own == [("passed", True), ("failed", False)]


def test_nothing_is_explained_after_the_order_to_yield(run_gtest):
    attempts = []
    target = {"order": lambda: Order.YIELD if attempts else Order.CONTINUE}
    for attempt in run_gtest("A.one=fail", reruns=1, repeat=2, target=target):
        attempts.append(attempt)
    assert story(attempts, "A.one") == ["planned failed"]


def test_failed_cases_rerun_their_command_once(make_target):
    command = ("sh", "-c", "echo add FAILED; echo mul FAILED")
    cases = Cases(pattern=r"(?P<name>\w+) (?P<status>\w+)")
    attempts = list(execute(make_target(), suite_work(("suite",), command=command, cases=cases, reruns=5)))
    assert [attempt.role for attempt in attempts if attempt.case_of] == [AttemptRole.PLANNED] * 2 + [
        AttemptRole.ALONE
    ] * 2
