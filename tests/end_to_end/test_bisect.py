"""`testrack bisect`."""

from tests.end_to_end.scripted import ask, project, suite

GOOD, UNBUILT = "check() { true; }", "("
BAD = "check() { fail wrong; }"


def history(desk, *libs):
    commits = []
    for number, lib in enumerate(libs):
        project(desk, {"test": suite("check")}, lib)
        commits.append(desk.commit(f"Commit {number}"))
    return commits


def bisect(desk, good, bad="HEAD", **options):
    return ask(desk, "bisect", "--good", good, "--bad", bad, "--test", "test", **options)


def last_line(finished):
    return finished.stdout.splitlines()[-1]


def test_commits_that_do_not_build_and_a_failure_that_was_mended_are_stepped_over(desk):
    other = "check() { fail something else; }"
    commits = history(desk, GOOD, GOOD, GOOD, GOOD, other, GOOD, UNBUILT, GOOD, BAD, BAD)
    finished = bisect(desk, commits[0]).expect(0)
    assert last_line(finished) == finished.report["answer"]["first_bad"] == commits[8]
    assert f"{commits[4][:12]} fails" in finished.stdout
    assert f"{commits[6][:12]} does not build" in finished.stdout


def test_a_culprit_among_commits_that_do_not_build_is_given_as_a_range(desk):
    commits = history(desk, GOOD, UNBUILT, BAD)
    finished = bisect(desk, commits[0]).expect(1)
    answer = finished.report["answer"]
    assert (answer["ending"], answer["first_bad"], answer["candidates"]) == ("range", None, commits[1:])
    assert "in a range of 2" in finished.stdout


def test_an_intermittent_failure_is_followed_on_the_one_gpu_that_has_it(desk):
    rare = 'check() { env | grep -qi "^VK.*swiftshader" || ! every 3 calls || fail race; }'
    commits = history(desk, GOOD, rare, rare, rare)
    finished = bisect(desk, commits[0], virtual="swiftshader=1,lavapipe=1").expect(0)
    assert last_line(finished) == commits[1]
    assert {step["trial"]["device"] for step in finished.report["answer"]["steps"]} == {"lavapipe-1"}


def test_the_search_goes_into_a_merged_branch(desk):
    [good] = history(desk, GOOD)
    desk.git("switch", "--quiet", "--create", "side")
    side = history(desk, GOOD, BAD, BAD)
    desk.git("switch", "--quiet", "main")
    desk.commit("Meanwhile")
    desk.git("merge", "--quiet", "--no-ff", "--no-edit", "side")
    assert last_line(bisect(desk, good).expect(0)) == side[1]


def test_both_ends_are_checked(desk):
    commits = history(desk, BAD, BAD, GOOD)
    assert (
        bisect(desk, commits[0], commits[1]).expect(1).report["answer"]["ending"] == "does_not_pass_at_good"
    )
    mended = bisect(desk, commits[0]).expect(1)
    assert mended.report["answer"]["ending"] == "does_not_fail_at_bad"
    assert mended.stdout.endswith("was found: does not fail at bad\n")
    assert "must be an older commit" in bisect(desk, commits[2], commits[0]).expect(2).stderr
