from testrack.core.devices import Facts
from testrack.server.scheduling.assignment import Demand, Holding, Urgency, aged, decide
from testrack.server.scheduling.eligibility import Candidate

FACTS = Facts(platform="linux-x86_64", abis=("x86_64",))


def device(number, *, free=True, workdirs=()):
    return Candidate(number, f"device-{number}", 1, FACTS, 1, ready=True, free=free, workdirs=workdirs)


def demand(run, devices, *, priority=50, batches=1):
    return Demand(run, Urgency.of(priority, len(devices)), batches, devices, workdir="job")


def holding(number, run, *, priority=50, breadth=2, yielding=False):
    return Holding(100 + number, run, number, Urgency.of(priority, breadth), yielding)


def grants(*demands):
    return {granted.id: wanted.run_id for wanted, granted in decide(demands, []).grants}


def test_the_higher_priority_goes_first_and_then_the_older_run():
    only = [device(1)]
    assert grants(demand(1, only), demand(2, only, priority=70)) == {1: 2}
    assert grants(demand(2, only), demand(1, only)) == {1: 1}


def test_no_more_devices_are_taken_than_there_are_batches():
    assert len(grants(demand(1, [device(1), device(2), device(3)], batches=2))) == 2


def test_a_scarce_device_is_kept_for_the_work_that_needs_it():
    scarce, common = device(1), device(2)
    assert grants(demand(1, [scarce, common], batches=9), demand(2, [scarce])) == {1: 2, 2: 1}
    assert grants(demand(1, [scarce, common], priority=70), demand(2, [scarce])) == {1: 2, 2: 1}


def test_a_device_that_has_the_files_is_preferred():
    assert grants(demand(1, [device(1), device(2, workdirs=("job",))])) == {2: 1}


def test_an_urgent_run_asks_back_only_the_devices_that_it_needs_and_only_once():
    busy = [device(1, free=False), device(2, free=False)]
    urgent = demand(2, busy, priority=70)

    assert decide([urgent], [holding(1, 1, priority=30), holding(2, 3, priority=20)]).yields == [102]
    assert (
        decide([urgent], [holding(1, 1, priority=30, yielding=True), holding(2, 3, priority=20)]).yields == []
    )


def test_an_equal_run_waits_unless_it_has_fewer_devices_to_choose_from():
    busy = [device(1, free=False), device(2, free=False)]
    held = [holding(1, 1), holding(2, 1)]

    assert decide([demand(2, busy)], held).yields == []
    assert decide([demand(2, busy[:1])], held).yields == [101]
    assert decide([demand(1, busy[:1])], held).yields == []


def test_a_starved_nightly_overtakes_pull_requests_within_an_hour():
    assert aged(20, 60) == 20
    assert aged(20, 3600) > 70
