from tests.server.web.history import add_run
from tests.server.web.played import failing, passing


def test_pages_are_the_same_on_postgresql(site, site_on_postgresql, played):
    with site.store.write() as db:
        attempts = [{"test": "ops", "outcome": outcome} for outcome in ("failed", "passed")]
        add_run(db, attempts, schedule="nightly")
    played.job["expectations"] = [{"test": "t", "expect": "flaky", "reason": "why"}]
    for only in (None, "lavapipe"):
        played.play([*failing("t"), *passing("t", metrics={"latency": 1})], device=only)
    paths = [
        *("/", "/runs/2", "/runs/2?q=OP", "/runs/2/results/3", "/runs/2/timeline", "/tests", "/tests?q=T"),
        *("/tests/history?suite=ops&test=ops&job=job", "/nightly", "/shaders", "/devices", "/queue"),
        *("/speed", "/speed?metric=Duration&job=job&q=OP", "/?commit=A"),
    ]
    with site_on_postgresql() as other:
        for path in paths:
            assert other.get(path).raise_for_status().text == site.get(path).text, path
