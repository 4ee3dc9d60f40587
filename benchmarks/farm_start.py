"""One trivial test on a running farm, from submit to result, beside `adb push` and `adb shell`."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

from benchmarks.farms import postgres_farm
from benchmarks.figures import Figure, median_seconds
from benchmarks.sleeping_cases import PROGRAM, passed, push_by_hand, run_by_hand, write_job
from testrack.agent.virtual.rack import virtual_devices

ROUNDS = 9


def measure(scratch: Path) -> Iterator[Figure]:
    with postgres_farm(scratch) as farm, virtual_devices({"swiftshader": 1}, scratch) as rack:
        farm.add_agent()
        desk, versions = farm.start().desk, count()
        port, serial = rack.adb_port, rack.devices[0].serial
        write_job(desk, [0])

        def change_program() -> None:
            """So that it has to be uploaded and pushed again."""
            with (desk.project / PROGRAM).open("a") as program:
                print(next(versions), file=program)

        def by_hand() -> None:
            push_by_hand(desk, port, serial)
            run_by_hand(port, serial)

        def by_farm() -> None:
            change_program()
            report = farm.client.report(farm.submit(), wait_s=30)
            assert report.counts == {"passed": 1} and report.status.is_final and report.bytes_pushed, report

        hand_s, ours_s, command_s = median_seconds(
            by_hand, by_farm, lambda: passed(farm.run(), 1), rounds=ROUNDS
        )
    yield Figure("adb push and adb shell", hand_s, "s")
    yield Figure("upload, submit and result", ours_s, "s")
    yield Figure("the whole `testrack run --server`", command_s, "s")
    yield Figure("upload, submit and result, more than adb", ours_s - hand_s, "s", at_most=0.3)
