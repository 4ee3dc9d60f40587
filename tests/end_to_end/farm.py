"""A farm of real processes on loopback, each with a home and a settings file of its own.

    with Farm(folder, database=postgres.new_database(), server={"lease": "3s"}) as farm:
        farm.add_agent("lab", virtual="swiftshader=2")
        farm.add_builder()
        farm.start()
        farm.desk.job({"hello": {"command": ["true"]}})
        following = farm.start_run()
        farm["lab"].restart()
        farm.desk.finish(following).expect(0)

The parts are `redis`, `server` and the workers by name; see `parts.Part` for what can be done to each.
"""

import json
import secrets
from contextlib import ExitStack, closing
from functools import cached_property

import platformdirs

from testrack.agent.programs import locate
from testrack.builder.snapshot import snapshot
from testrack.client import Client
from testrack.core.job_file.loading import load_job
from testrack.core.processes import tethered
from testrack.core.wire.client import ServerConnection
from testrack.farm.server import open_store
from testrack.farm.settings import Settings
from testrack.messages.submission import Submission
from testrack.messages.tokens import TokenRole
from testrack.server.store import tokens
from tests.end_to_end.desk import TESTRACK, Desk, eventually
from tests.end_to_end.parts import Part, accepts, reserved_port
from tests.end_to_end.warm import tethered_fork


class Farm:
    def __init__(self, folder, *, database=None, env=None, **settings):
        """`database` is a URL, or None for SQLite. `settings` are the keys of the server's file."""
        self.folder, self.parts, self.tokens = folder, {}, {}
        self._stack = ExitStack()
        self._database, self._server_settings, self._server_env = database, settings, env or {}
        self.desk = Desk(folder / "desk")
        """A user who holds the admin's token."""
        self._bare_env = dict(self.desk.env)

    def __enter__(self):
        self.redis_password = secrets.token_hex(8)
        redis_port, port = self.new_port(), self.new_port()
        self.redis_url = f"redis://:{self.redis_password}@127.0.0.1:{redis_port}/0"
        self.url = f"http://127.0.0.1:{port}"
        argv = [locate.program("redis-server"), "--bind", "127.0.0.1", "--port", str(redis_port)]
        argv += ["--requirepass", self.redis_password, "--save", ""]
        self._add("redis", argv, lambda _: accepts(redis_port))
        self.add_server("server", port)
        with self.store.write() as db:
            self.tokens = {role.value: tokens.create(db, role, role) for role in TokenRole}
        self.desk.env["TESTRACK_TOKEN"] = self.tokens["admin"]
        self.client = self.client_for(self.tokens["admin"])
        return self

    def __exit__(self, kind, *_):
        for name, part in self.parts.items() if kind else ():
            print(f"--- {name}\n{part.output[-3000:] if part.process else 'never started'}")
        self.desk.kill_commands()
        self._stack.close()

    def __getitem__(self, name):
        return self.parts[name]

    def start(self):
        """Start every part that is not running, and wait until all are ready."""
        for part in self.parts.values():
            if not part.is_running:
                part.start(wait=False)
        for part in self.parts.values():
            part.wait_ready()
        return self

    def new_port(self):
        return self._stack.enter_context(reserved_port())

    def add_server(self, name, port=None):
        """Servers share one home, as they must. The part's `url` is its address."""
        listen = f"127.0.0.1:{port or self.new_port()}"
        settings = self._server_settings | {
            "server": {"listen": listen} | self._server_settings.get("server", {})
        }
        env = {"TESTRACK_DATABASE_URL": self._database or "", "TESTRACK_HOME": str(self.server_home)}
        part = self._add_service("server", name, settings, env | self._server_env, "listening on")
        part.url = f"http://{listen}"
        return part

    def add_builder(self, name="builder", *, env=None, **settings):
        """`settings` are the keys of its `builder:` section."""
        section = {"name": name, "local_repositories": [str(self.folder.parent)]} | settings
        return self._add_worker("builder", name, section, env or {})

    def add_twin(self, original, name):
        """A second worker with the same settings, as on a cloned host."""
        part = self[original]
        env = part.options["env"] | {"TESTRACK_HOME": str(self.folder / name / "home")}
        return self._add(name, part.argv, _says("is ready"), env=env)

    def add_agent(self, name="agent", *, env=None, **settings):
        """Its devices are named like `agent/swiftshader-1`. It never meets the user's adb server."""
        section = {"name": name, "attached": False, "virtual": "swiftshader=1"} | settings
        own_adb = {"ANDROID_ADB_SERVER_PORT": str(self.new_port()), "HOME": str(self.folder / name)}
        own_adb |= {"ADB_USB": "0", "ADB_EMU": "0", "ADB_MDNS": "0"}
        own_adb["XDG_CACHE_HOME"] = str(platformdirs.user_cache_path())
        return self._add_worker("agent", name, section, own_adb | (env or {}))

    def add_host(self, name="host"):
        """`testrack host`. The part's `address` is for an agent's `connect`."""
        address = f"127.0.0.1:{self.new_port()}"
        env = self._bare_env | {"TESTRACK_HOME": str(self.folder / name / "home")}
        part = self._add(name, [TESTRACK, "host", "--listen", address], _says("is ready"), env=env)
        part.address = address
        return part

    @property
    def server_home(self):
        return self.folder / "server" / "home"

    @cached_property
    def store(self):
        """The server's record, opened in this process."""
        store = open_store(Settings(database=self._database), self.server_home)
        return self._stack.enter_context(closing(store))

    def client_for(self, token):
        return Client(self._stack.enter_context(closing(ServerConnection(self.url, token))), self.desk.home)

    def testrack(self, *words):
        return self.desk.testrack(*words, "--server", self.url)

    def start_run(self, *words, job="job.yaml", out=None):
        return self.desk.start("run", job, "--server", self.url, "--out", out or self.desk.out, *words)

    def run(self, *words, out=None, **options):
        return self.desk.finish(self.start_run(*words, out=out, **options), out)

    def submit(self, job="job.yaml", **fields):
        """The id of a new run of the desk's whole project. It costs far less than the command does."""
        loaded, blobs = load_job(self.desk.project / job), self.client.blobs
        source = snapshot(loaded.root, blobs, self.desk.home, paths=[], whole=True, exclude=[])
        blobs.publish_bundle(source.bundle)
        return self.client.submit(Submission(job=loaded.job, source=source, **fields)).id

    def ended(self, run_id, timeout_s=180):
        """The run's report, once it is final."""
        eventually(lambda: self.client.report(run_id, wait_s=1).status.is_final, timeout_s)
        return self.client.report(run_id)

    def _add_worker(self, role, name, section, env):
        env = {"TESTRACK_TOKEN": self.tokens["worker"]} | env
        return self._add_service(role, name, {role: section}, env, "is ready")

    def _add_service(self, command, name, settings, env, when_ready):
        config = self.folder / name / "farm.yaml"
        own = {"TESTRACK_HOME": str(self.folder / name / "home"), "TESTRACK_REDIS_URL": self.redis_url}
        part = self._add(
            name, [TESTRACK, command, "--config", config], _says(when_ready), env=self._bare_env | own | env
        )
        config.write_text(json.dumps({"url": self.url} | settings, indent=1))
        return part

    def _add(self, name, argv, is_ready, **options):
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        part = self.parts[name] = Part(argv, self.folder / name, is_ready, self._launch, **options)
        self._stack.callback(part.kill)
        return part

    def _launch(self, argv, **options):
        return (tethered_fork if self.desk.starts_warm and argv[0] == TESTRACK else tethered)(argv, **options)


def _says(words):
    return lambda part: words in part.output
