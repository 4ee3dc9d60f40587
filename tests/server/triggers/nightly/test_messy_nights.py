"""Messy nights, with every claim of their reports checked against what was planted."""

import random
import re
from contextlib import closing

from sqlalchemy import func, select

from testrack.core.wire.events import Attempt
from testrack.messages.runs import Status
from testrack.messages.sections import Topic
from testrack.server.runs.recording import closing as endings
from testrack.server.store import results
from testrack.server.store.database import Store
from testrack.server.store.schema.runs import Result, Run
from testrack.server.store.schema.work import Lease
from testrack.server.store.views import history
from tests.server.triggers.nightly.scripted import ScriptedFarm, gpu

NIGHTS = 17
"""More than a report remembers."""
SEED = 4
BUILDS = {"b": {"command": ["make"], "outputs": ["t"]}}


def execute(commit, device, test):
    fails = (test, device) in commit.facts["failing"]
    yield Attempt(test=test, outcome="failed" if fails else "passed", message=f"{test} is wrong" * fails)


class Story:
    """Its devices are named after their drivers."""

    def __init__(self, store, seed):
        devices = {"mali": gpu("Mali-G76", "mali"), "lavapipe": gpu("llvmpipe (LLVM 15.0.6)", "lavapipe")}
        self.farm, self.draw = ScriptedFarm(store, devices, execute), random.Random(seed)
        self.tests, self.failing, self.nights, self.mishaps = [f"t{n}" for n in range(5)], set(), [], set()

    def play(self):
        for number in range(NIGHTS):
            if number == NIGHTS // 2:
                self.farm.devices["lavapipe"] = gpu("llvmpipe (LLVM 17.0.1)", "lavapipe", "2")
            self.suite = {"build": "b", "retries": 0} | (
                {"each": "driver"} if number >= NIGHTS * 2 // 3 else {}
            )
            self.farm.away = self.draw.choice([set(), set(), {"mali"}, {"lavapipe"}])
            mishap = self.draw.choice(
                [self.plain] * 4 + [self.broken_build, self.cancelled, self.overlapping]
            )
            self.mishaps.add(mishap.__name__)
            mishap()
            self.farm.settle()

    def fire(self, *, builds=True):
        draw = self.draw
        if draw.random() < 0.7:
            self.failing ^= {
                draw.choice(
                    [*sorted(self.failing), (draw.choice(self.tests), draw.choice(["mali", "lavapipe"]))]
                )
            }
        if draw.random() < 0.3:
            self.tests.remove(draw.choice(self.tests))
            self.tests.append(f"new{len(self.nights)}")
        self.farm.commit(self.tests, builds=builds, failing=set(self.failing))
        self.nights.append(self.farm.fire(self.suite, builds=BUILDS))
        return self.nights[-1]

    def plain(self):
        assert self.farm.finish(self.fire()).sections[0].topic is Topic.NIGHT, "it ended without its report"

    def broken_build(self):
        self.fire(builds=False)

    def cancelled(self):
        run_id = self.fire()
        self.farm.play(
            lambda db: db.scalar(select(func.count(Result.id)).filter_by(run_id=run_id)), batches=1
        )
        with self.farm.store.write() as db:
            endings.abort(db, db.get_one(Run, run_id), Status.CANCELLED, "cancelled")
            db.execute(Lease.__table__.delete())

    def overlapping(self):
        first, second = self.fire(), self.fire()
        self.farm.play(lambda db: "to be compared" in (db.get_one(Run, second).waiting or ""), held=[first])


def test_every_claim_of_the_reports_is_true_and_none_is_missing(tmp_path):
    with closing(Store(tmp_path)) as store:
        story = Story(store, SEED)
        story.play()
        with store.read() as db:
            seen = {run_id: list(results.every(db, db.get_one(Run, run_id))) for run_id in story.nights}
            for test in {each.test for night in seen.values() for each in night}:
                check_history(story.farm, seen, test, history.of_test(db, "ops", test))
        claimed = set()
        for index, run_id in enumerate(story.nights[1:], 1):
            claimed |= check_night(story.farm, seen, run_id, story.nights[:index][::-1])
    assert len(story.mishaps) == 4
    assert claimed >= {Topic.NEW_FAILURES, Topic.FIXED, Topic.NOT_RETESTED, Topic.UPDATES, "gone", "not run"}


def check_history(farm, seen, test, found):
    """It has one track for a GPU, through the update of lavapipe and the addition of `each`."""
    commits = {run.id: farm.at(run.commit) for run in farm.runs if run.id in seen}
    assert len(found.tracks) == len({gpu.driver for gpu in found.tracks})
    for (driver, _), track in found.tracks.items():
        there = [
            (night, each)
            for night in seen
            for each in seen[night]
            if (each.test, each.driver) == (test, driver)
        ]
        executed = [night for night, each in there if each.outcome != "not_run"]
        bad = [night for night in executed if (test, driver) in commits[night].facts["failing"]]
        assert (track.last_failure and track.last_failure.run.id) == max(bad, default=None)
        assert (track.last_pass and track.last_pass.run.id) == max({*executed} - {*bad}, default=None)
        assert len(track.updates) == len({each.driver_version for _, each in there}) - 1


def check_night(farm, seen, run_id, before):
    report = farm.report(run_id)
    rows = {section.topic: section.rows for section in report.sections}

    def executed(night):
        return {(each.test, each.driver) for each in seen[night] if each.outcome != "not_run"}

    def fails(night, pair):
        return pair in farm.at(farm.report(night).commit).facts["failing"]

    def last_time(pair):
        remembered = [night for night in before if executed(night)][:14]
        return next((night for night in remembered if pair in executed(night)), None)

    def claims(topic):
        """By test and driver, the runs that a row names after the test."""
        return {
            (row[0].text, re.search(r"device (\w+)", row[1].text)[1]): [
                each.run for each in row[1:] if each.run
            ]
            for row in rows.get(topic, ())
        }

    now = {pair: (fails(run_id, pair), last_time(pair)) for pair in executed(run_id)}
    assert claims(Topic.NEW_FAILURES) == {
        pair: [*filter(None, [last]), run_id]
        for pair, (is_bad, last) in now.items()
        if is_bad and not (last and fails(last, pair))
    }
    assert claims(Topic.FIXED) == {
        pair: [last] for pair, (is_bad, last) in now.items() if not is_bad and last and fails(last, pair)
    }
    for pair, [last] in claims(Topic.NOT_RETESTED).items():
        assert pair not in now and last == last_time(pair) and fails(last, pair)
    assert Topic.IDLE_DEVICES not in rows or all(
        "now gone" in row[0].text for row in rows[Topic.IDLE_DEVICES]
    )
    if "nothing changed" in report.sections[0].lines[0]:
        assert report.status is farm.report(before[0]).status
    lost = {
        (row[at].text, row[at + 1].text.strip(" ()"))
        for row in rows.get(Topic.LOST_COVERAGE, ())
        for at in range(1, len(row) - 1, 3)
    }
    check_losses(farm, seen, lost, run_id, before)
    return {*rows, *(fate for _, fate in lost)}


def check_losses(farm, seen, lost, run_id, before):
    def tests_at(night):
        return set(farm.at(farm.report(night).commit).tests)

    gone = {test for test, fate in lost if fate == "gone"}
    assert not gone & tests_at(run_id)
    if not seen[run_id]:
        assert {fate for _, fate in lost} == {"not run"}
    elif listed := next((night for night in before if seen[night]), None):
        was_executed = {each.test for each in seen[listed] if each.outcome != "not_run"}
        removed = was_executed - tests_at(run_id)
        assert removed <= {test for test, _ in lost}
        assert gone <= tests_at(listed), "a removal is reported once"
