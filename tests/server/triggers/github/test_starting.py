from urllib.parse import quote_plus

from tests.server.triggers.github.stand_in import TOKEN, signed

A, B, C = (letter * 40 for letter in "abc")
LABEL = {"name": "Testrack"}


def test_only_a_signed_request_about_our_repository_counts(open_hub, github):
    hub, push = open_hub(), github.push(A)
    body = push["content"]
    answers = [
        (401, {"content": body, "headers": {"x-github-event": "pull_request"}}),
        (401, signed(body, "pull_request", "another secret")),
        (401, push | {"content": body.replace(b"topic", b"other")}),
        (401, {"content": b"{", "headers": {"x-hub-signature-256": "sha256=é".encode()}}),
        (413, signed(b" " * (9 << 20), "pull_request")),
        (422, signed(b"{", "pull_request")),
        (202, signed(b'{"zen": "Hello"}', "ping")),
        (202, signed(body.replace(b"acme/engine", b"acme/other"), "pull_request")),
    ]
    assert [hub.post(request).status_code for _, request in answers] == [status for status, _ in answers]
    hub.work()
    assert not hub.runs
    hub.deliver(signed(f"payload={quote_plus(body)}".encode(), "pull_request"))
    assert hub.tested == [(A, "queued")]


def test_the_job_comes_from_the_base_branch_and_the_code_from_the_pull_request(open_hub, github, desk):
    hub = open_hub(job="ci/pr.yaml")
    desk.write("ci/pr.yaml", "source: ../src\ninclude: ../job.yaml")
    mended, hushed = ({"test": name, "expect": "fail", "reason": "why"} for name in ("mended", "hushed"))
    desk.job({"ops": {"command": ["true"]}}, expectations=[mended])
    fork = desk.commit("Add the job")
    desk.job({"ops": {"command": ["true"]}})
    base = desk.commit("Drop an expectation after the fork")
    desk.git("checkout", "--quiet", "-b", "topic", fork)
    desk.job({"smuggled": {"command": ["true"]}}, expectations=[mended, hushed])
    head = desk.commit("Change the job")
    hub.deliver(github.push(head))
    submission = hub.runs[0].submission
    assert (list(submission.job.suites), submission.trust) == (["ops"], "pr-7")
    assert (submission.source.ref, submission.source.directory) == (head, "src")
    assert submission.question.base == submission.source.model_copy(update={"merge_base_with": base})
    assert TOKEN not in submission.model_dump_json()

    hub.end(1, {"a": "passed"})
    hub.work()
    comment = github.ours[0].replace("\\", "")
    assert "adds an expectation: hushed (fail): why" in comment
    assert 'removes suite "ops"' in comment
    assert "mended" not in comment
    desk.write("job.yaml", "suites: 5")
    hub.deliver(github.push(desk.commit("Break the job")))
    [section] = hub.report(2).sections
    assert section.lines[0].startswith("breaks the job file: ")


def test_a_job_that_cannot_test_the_change_is_an_error_on_the_pull_request(open_hub, github, desk):
    hub = open_hub()
    desk.job({"ops": {"command": ["true"]}}, source={"git": "/upstream"})
    desk.commit("Test something else")
    hub.deliver(github.push(A))
    assert github.statuses[A]["state"] == "error"
    assert "source must be a folder" in github.ours[0]


def test_a_newer_commit_cancels_and_an_older_or_repeated_event_starts_nothing(open_hub, github, database):
    hub = open_hub()
    first, second, third = github.push(A), github.push(B), github.push(C, same_second=True)
    hub.deliver(first, first, third, second, signed(first["content"], "pull_request"))
    assert hub.tested == [(A, "cancelled"), (C, "queued")]
    assert [github.statuses[commit]["state"] for commit in (A, C)] == ["error", "pending"]
    hub.deliver(github.push(A))
    assert hub.tested[1:] == [(C, "cancelled"), (A, "queued")]


def test_of_two_pushes_in_one_second_the_one_that_replaces_the_other_wins(open_hub, github):
    hub = open_hub()
    hub.deliver(github.push(A), github.push(B, same_second=True))
    assert hub.tested == [(A, "cancelled"), (B, "queued")]


def test_closing_cancels_and_reopening_starts_again(open_hub, github):
    hub = open_hub()
    opened, late_label = github.push(A), github.change("labeled", "writer", label=LABEL)
    hub.deliver(opened, github.change("closed"), late_label)
    assert hub.tested == [(A, "cancelled")]
    hub.deliver(github.change("reopened"))
    assert hub.tested == [(A, "cancelled"), (A, "queued")]


def test_the_label_and_the_command_need_write_access(open_hub, github):
    hub = open_hub(on_push=False)
    hub.deliver(
        github.push(A),
        github.say("stranger", "/testrack run"),
        github.say("writer", "Should I say\n/testrack run"),
        github.say("writer", "/testrack run", action="edited"),
        github.change("labeled", "writer", label={"name": "bug"}),
        github.change("labeled", "triager", label=LABEL),
    )
    assert (hub.runs, github.ours, github.statuses) == ([], [], {})
    command = github.say("admin", " /Testrack  run \r\nplease")
    hub.deliver(github.change("labeled", "writer", label=LABEL), github.say("writer", "/testrack run"))
    hub.end(1, {"a": "passed"})
    hub.deliver(command)
    hub.end(2, {"a": "passed"})
    hub.deliver(command, github.push(B))
    assert hub.tested == [(A, "passed"), (A, "passed"), (B, "queued")]


def test_a_fork_runs_only_the_commit_that_was_approved_by_name(open_hub, github):
    hub = open_hub()
    hub.deliver(
        github.push(A, fork=True),
        github.change("labeled", "writer", label=LABEL),
        github.say("writer", "/testrack run"),
        github.say("writer", f"/testrack run {A[:12]}"),
        github.say("stranger", f"/testrack run {A}"),
    )
    assert (hub.runs, github.statuses[A]["state"]) == ([], "pending")
    assert f"/testrack run {A}" in github.ours[0]
    approval, racing_push = github.say("writer", f"/testrack run {A}"), github.push(B, fork=True)
    hub.deliver(approval, racing_push)
    assert not hub.runs
    hub.deliver(github.say("writer", f"/testrack run {B}"))
    hub.deliver(github.push(C, fork=True))
    assert hub.tested == [(B, "cancelled")]
    [comment] = github.ours
    assert f"/testrack run {C}" in comment


def test_paths_are_read_to_the_last_page_and_doubt_starts_a_run(open_hub, github):
    hub = open_hub(paths=["src/", "*.cmake"], ignore_paths="**/*.md")
    idle = [{"filename": name} for name in ["src/a.md", "srcs/a.cpp", "docs/a.cmake"] * 50]
    moved = {"filename": "attic/a.cpp", "previous_filename": "src/gpu/a.cpp"}
    for commit, github.files in zip((A, B, C), (idle, [*idle, moved], idle * 21), strict=True):
        hub.deliver(github.push(commit))
        if commit == A:
            assert (github.statuses[A]["state"], github.ours) == ("success", [])
    assert [commit for commit, _ in hub.tested] == [B, C]
