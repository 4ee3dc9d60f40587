"""The settings of a farm's server and builders, and what all its parts share."""

import re
import socket
from typing import Annotated, Any, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from testrack.core.job_file.mapping import YamlMapping, quoted, refuse
from testrack.core.job_file.values import Duration, HostPath, Many, Name, Size, Word, shaped
from testrack.messages.submission import LARGEST_FILE_BYTES
from testrack.server.store.retention import Retention
from testrack.server.triggers.github.settings import GitHubSettings
from testrack.server.triggers.nightly.settings import Schedule
from testrack.server.triggers.outbox.urls import HttpUrl

_PORT = 8750
_HOST_AND_PORT = r"([\w.-]+|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?"
REDIS_SOCKET = "redis+socket://"


class Address(NamedTuple):
    host: str
    port: int


def _address(text: Any) -> Address:
    match = re.fullmatch(r"(?:([\w.-]+)|\[([\w:.%]+)\]):([0-9]{1,5})", str(text).strip())
    if not (match and int(match[3]) < 1 << 16):
        refuse(f"{quoted(str(text))} is no address to listen on; give HOST:PORT, as in 127.0.0.1:{_PORT}")
    return Address(match[1] or match[2], int(match[3]))


def _redis_url(url: str) -> str:
    if url.startswith(f"{REDIS_SOCKET}/"):
        return url
    if not re.fullmatch(rf"rediss?://([^/?#@\[\]]*@)?{_HOST_AND_PORT}(/\d*)?(\?\S*)?", url):
        refuse("write it like redis://:PASSWORD@HOST:6379, with any / ? # or @ in the password %-encoded")
    if not urlsplit(url).password:
        refuse("Redis needs a password; set its `requirepass`, and write redis://:PASSWORD@HOST:6379")
    return url


def _token(token: str) -> str:
    if not re.fullmatch(r"[!-~]+", token):
        refuse("is not a token; `testrack token create` makes one")
    return token


_Url = Annotated[Word, shaped(rf"https?://{_HOST_AND_PORT}(/\S*)?", f"write it like http://HOST:{_PORT}")]


class ServerSettings(YamlMapping):
    listen: Annotated[Address, BeforeValidator(_address)] = Address("127.0.0.1", _PORT)
    lease: Duration = 60
    """How long a worker may be silent before its work goes to another."""
    max_file_size: Annotated[Size, Field(gt=0)] = LARGEST_FILE_BYTES
    retention: Retention = Retention()


class BuilderSettings(YamlMapping):
    name: Name = socket.gethostname()
    slots: int = Field(default=1, ge=1, le=256)
    sandbox: bool = True
    hide: Many[HostPath] = ()
    """More files and folders that build steps must not read."""
    local_repositories: Many[HostPath] = ()
    """The folders of this host in which a job may name a git repository."""


class Settings(YamlMapping):
    url: _Url = f"http://127.0.0.1:{_PORT}"
    """Where workers and people reach the server."""
    token: Annotated[Word, AfterValidator(_token)] | None = Field(default=None, repr=False)
    redis: Annotated[Word, AfterValidator(_redis_url)] | None = Field(default=None, repr=False)
    database: Word | None = Field(default=None, repr=False)
    cache_size: Annotated[Size, Field(gt=0)] = 20 << 30
    """For a worker's copies of the server's files."""
    server: ServerSettings = ServerSettings()
    builder: BuilderSettings = BuilderSettings()
    schedules: dict[Name, Schedule] = {}
    nightly_webhook: HttpUrl | None = Field(default=None, repr=False)
    """Where the reports of scheduled runs are sent."""
    github: GitHubSettings | None = None


OVERRIDES = {
    "TESTRACK_URL": "url",
    "TESTRACK_TOKEN": "token",
    "TESTRACK_REDIS_URL": "redis",
    "TESTRACK_DATABASE_URL": "database",
    "TESTRACK_NIGHTLY_WEBHOOK": "nightly_webhook",
    "TESTRACK_GITHUB_TOKEN": "github.token",
    "TESTRACK_GITHUB_WEBHOOK_SECRET": "github.webhook_secret",
}
"""Environment variables, and the keys that they replace; a dot leads into a section."""
