import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import select, update

from testrack.server.store.database import Store
from testrack.server.store.schema.farm import OutboxEntry
from testrack.server.triggers.outbox import queue
from testrack.server.triggers.outbox.http import ServiceError, request
from tests.end_to_end.parts import reserved_port


@pytest.fixture
def servers(tmp_path, database):
    with closing(Store(tmp_path, database)) as one, closing(Store(tmp_path, database)) as other:
        yield one, other


def ask(store, how, *subjects):
    with store.write() as db:
        for subject in subjects:
            how(db, "call", subject)


def change(store, **values):
    with store.write() as db:
        db.execute(update(OutboxEntry).values(**values))


def test_two_servers_do_each_entry_once_however_often_it_is_asked_for(servers):
    done = []
    for store in servers:
        ask(store, queue.once, *range(10))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda store: queue.work_off(store, "call", done.append), servers))
    ask(servers[0], queue.once, 3)
    queue.work_off(servers[0], "call", done.append)
    assert sorted(map(int, done)) == list(range(10))


def test_an_entry_asked_for_again_while_it_is_done_waits_its_turn_and_is_not_lost(servers):
    one, other = servers
    done = []

    def interrupted(subject):
        ask(other, queue.again, subject)
        queue.work_off(other, "call", done.append)
        done.append("first")

    ask(one, queue.again, "second")
    queue.work_off(one, "call", interrupted)
    for _ in range(2):
        queue.work_off(other, "call", done.append)
    assert done == ["first", "second"]


def test_a_frozen_server_is_relieved_and_never_has_the_last_word(servers):
    one, other = servers
    done = []

    def frozen(_):
        change(other, due_at=0)
        queue.work_off(other, "call", done.append)
        done.append("stale")

    ask(one, queue.once, "fresh")
    queue.work_off(one, "call", frozen)
    queue.work_off(other, "call", done.append)
    assert done == ["fresh", "stale", "fresh"]


def test_a_failure_waits_as_long_as_it_was_told_and_is_given_up_aloud(servers, caplog):
    store, until, attempts = servers[0], time.time() + 3600, []

    def refused(subject):
        attempts.append(subject)
        raise queue.PostponedError("not now", until)

    ask(store, queue.once, "a")
    for _ in range(2):
        queue.work_off(store, "call", refused)
    with store.read() as db:
        assert (attempts, db.scalar(select(OutboxEntry.due_at))) == (["a"], until)
    for _ in range(2):
        change(store, due_at=0, failures=10**6)
        queue.work_off(store, "call", refused)
    assert attempts == ["a", "a"]
    assert "call a was given up" in caplog.text


def test_a_service_out_of_reach_is_named_without_its_address():
    with reserved_port() as port, pytest.raises(ServiceError, match=r"^cannot reach the hook: ConnectError$"):
        request("the hook", "POST", f"http://127.0.0.1:{port}/secret")
