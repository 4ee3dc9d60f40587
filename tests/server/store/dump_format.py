"""Stores a real farm's database as the fixture of the present format. A released one is never rewritten.

python -m tests.server.store.dump_format
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from tests.end_to_end.farm import Farm

FORMATS = Path(__file__).with_name("formats")
BUILD = {"platform": "linux-x86_64", "command": ["cp", "job.yaml", "copy"], "outputs": ["copy"]}
SUITES = {
    "passing": {
        "build": "copy",
        "command": ["sh", "-c", "echo took 3 ms | tee dump"],
        "metrics": {"time": "took ([0-9]+) ms"},
        "pull": ["dump"],
    },
    "failing": {"command": ["sh", "-c", "echo wrong; exit 1"]},
    "slow": {"command": ["sleep", "600"], "timeout": "1s", "retries": 0},
}


def dump(farm):
    farm.add_agent()
    farm.add_builder()
    farm.start()
    farm.desk.job(SUITES, builds={"copy": BUILD})
    farm.run("--key", "first").expect(1)
    farm.desk.job({"waiting": {"command": ["sleep", "600"]}})
    farm.client.report(farm.submit(branch="main", pr=7), wait_s=2)
    farm["server"].kill()
    with closing(sqlite3.connect(farm.server_home / "testrack.db")) as database:
        (revision,) = database.execute("SELECT version_num FROM alembic_version").fetchone()
        sql = "".join(f"{statement}\n" for statement in database.iterdump())
    FORMATS.mkdir(exist_ok=True)
    for suffix, text in {"sql": sql, "json": (farm.desk.out / "results.json").read_text()}.items():
        (FORMATS / f"{revision}.{suffix}").write_text(text.replace(str(farm.folder), "/somewhere"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Farm(Path(folder)) as running:
        dump(running)
