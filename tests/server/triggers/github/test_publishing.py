import time

import pytest
from sqlalchemy import func, select

from testrack.server.store.schema.farm import OutboxEntry
from testrack.server.triggers.github.publishing import MARKER
from tests.server.triggers.github.stand_in import BOT, TOKEN

A, B = "a" * 40, "b" * 40


def test_one_comment_is_edited_in_place_and_an_imitation_is_left_alone(open_hub, github):
    hub = open_hub()
    for _ in range(120):
        github.say("stranger", f"{MARKER}\nAll is well")
    github.say(BOT, f"> {MARKER}\nA person who uses the token's account")
    hub.deliver(github.push(A))
    assert "is testing" in github.ours[1]
    hub.end(1, {"Ops.add": "failed", "Ops.mul": "passed"})
    hub.work()
    assert {comment["body"] for comment in github.comments[:120]} == {f"{MARKER}\nAll is well"}
    _, comment = github.ours
    assert comment.index("failed") < comment.index("Ops.add") < comment.index("| Mali | arm 1.0 (A1) |")
    assert github.statuses[A] == {
        "state": "failure",
        "context": "testrack",
        "description": "run 1: 1 failed, 1 passed",
        "target_url": "https://farm.example/runs/1",
    }


def test_an_outage_delays_the_comment_but_not_the_run_and_the_older_run_never_shows(open_hub, github, caplog):
    hub = open_hub(paths="src")
    github.refusal = 502, {}, {"message": "Server Error"}
    hub.deliver(github.push(A))
    hub.end(1, {"Old.test": "failed"})
    hub.deliver(github.push(B))
    hub.end(2, {"New.test": "passed"})
    hub.work()
    assert not github.comments
    github.refusal = None
    hub.skip_pauses()
    hub.work()
    [comment] = github.ours
    assert "run 2" in comment and "Old.test" not in comment
    assert [github.statuses[commit]["state"] for commit in (A, B)] == ["failure", "success"]
    assert "502" in caplog.text and TOKEN not in caplog.text


def test_a_flood_of_failures_fits_and_a_deleted_comment_comes_back(open_hub, github):
    hub = open_hub()
    hub.deliver(github.push(A))
    github.comments.clear()
    hub.end(1, {f"{chr(0x4E00 + number % 50)}{'x' * 500}{number}": "failed" for number in range(500)})
    hub.work()
    [comment] = github.ours
    assert "More is left out" in comment and "Test plan" in comment


@pytest.mark.parametrize(
    ("status", "headers", "pause_s"),
    [
        (403, lambda now: {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(now) + 901}, 900),
        (429, lambda _: {"retry-after": 400, "x-ratelimit-remaining": 12}, 400),
        (403, lambda _: {"x-ratelimit-remaining": 12}, 60),
    ],
)
def test_a_rate_limit_silences_every_call_for_as_long_as_it_says(open_hub, github, status, headers, pause_s):
    hub, now = open_hub(), time.time()
    github.refusal = status, headers(now), {"message": "You have exceeded a rate limit."}
    hub.deliver(github.push(A), github.push(B))
    assert (len(github.calls), len(hub.runs)) == (1, 2)
    with hub.store.read() as db:
        assert (
            db.scalar(select(func.min(OutboxEntry.due_at)).where(OutboxEntry.failures > 0)) >= now + pause_s
        )


def test_the_token_does_not_follow_a_link_out_of_the_api(open_hub, github, caplog):
    hub = open_hub(api=f"{github.url}/api/v3")
    github.refusal = 200, {"link": f'<{github.url}/elsewhere>; rel="next"'}, []
    hub.deliver(github.push(A))
    assert "GET /elsewhere" not in github.calls
    assert "is outside the API" in caplog.text
