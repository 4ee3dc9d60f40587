from contextlib import closing
from dataclasses import replace

import pytest

from testrack.core.job_file.job import Job
from testrack.server.runs.advancing import advance
from testrack.server.runs.planning import queues
from testrack.server.store import roster
from testrack.server.store.database import Store
from testrack.server.store.schema.runs import Run
from tests.server.runs.steps import Steps


@pytest.fixture
def take(tmp_path):
    """The suite that each device gets, given the names of the devices that each suite allows."""

    def suites_by_device(allowed, *asking):
        suites = {name: {"command": ["true"], "devices": {"name": names}} for name, names in allowed.items()}
        steps = Steps(store, Job.model_validate({"name": "job", "suites": suites}))
        with store.write() as db:
            [phone] = roster.candidates(db)
            devices = [replace(phone, id=number, name=name) for number, name in enumerate("abc")]
            advance(db, db.get_one(Run, steps.run_id), devices)
            taken = queues.take(db, steps.run_id, [each for each in devices if each.name in asking])
            return {devices[number].name: batch.queue.group.suite for number, batch in taken.items()}

    with closing(Store(tmp_path)) as store:
        yield suites_by_device


def test_a_device_with_a_choice_leaves_the_other_what_it_can_run(take):
    assert take({"one": ["a", "b"], "two": ["a", "c"]}, "a", "b") == {"a": "two", "b": "one"}


def test_a_device_finds_its_batch_behind_many_that_are_not_for_it(take):
    others = {f"other{number}": ["a"] for number in range(20)}
    assert take(others | {"own": ["b"]}, "b", "c") == {"b": "own"}
