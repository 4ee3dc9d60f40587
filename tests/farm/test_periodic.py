import threading

from testrack.farm.periodic import Periodic, repeating
from tests.end_to_end.desk import eventually


def test_work_is_repeated_though_it_fails_and_another_hangs():
    tries, released = [], threading.Event()
    work = [
        Periodic("hanging", 0, released.wait),
        Periodic("failing", 0.01, lambda: tries.append(1) or 1 / 0),
    ]
    with repeating(work):
        eventually(lambda: len(tries) > 2)
        released.set()
