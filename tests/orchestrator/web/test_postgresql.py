from tests.orchestrator.web.history import add_run


def test_pages_are_the_same_on_postgresql(site, site_on_postgresql):
    with site.store.write() as db:
        attempts = [{"test": "ops", "outcome": outcome} for outcome in ("failed", "passed")]
        add_run(db, attempts, schedule="nightly")
    paths = [
        *("/", "/runs/2", "/runs/2?q=OP", "/runs/2/results/3", "/runs/2/timeline", "/tests", "/tests?q=op"),
        *("/tests/history?suite=ops&test=ops&job=job", "/nightly", "/shaders", "/devices", "/queue"),
        *("/speed", "/speed?metric=Duration&q=OP"),
    ]
    with site_on_postgresql() as other:
        for path in paths:
            assert other.get(path).raise_for_status().text == site.get(path).text, path
