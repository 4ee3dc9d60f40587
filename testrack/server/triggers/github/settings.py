"""The repository whose pull requests the farm tests."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from testrack.core.job_file.mapping import YamlMapping, refuse
from testrack.core.job_file.values import HostPath, Many, RelativePath, Word, shaped
from testrack.server.triggers.outbox.urls import GitUrl, HttpUrl


def _fits_a_header(token: str) -> str:
    if not re.fullmatch(r"[!-~]+", token):
        refuse("is not a token; copy it again from GitHub")
    return token


class GitHubSettings(YamlMapping):
    repository: Annotated[Word, shaped(r"(?a)[\w-]+/[\w.-]+", "write OWNER/NAME")]
    job: RelativePath = Field(description="The job file's path in the repository.")
    token: Annotated[Word, AfterValidator(_fits_a_header)] | None = Field(default=None, repr=False)
    webhook_secret: Word | None = Field(default=None, repr=False)
    """Only a server needs these two, and workers may read the same file."""
    on_push: bool = Field(default=True, description="Without it, only the label and the command start runs.")
    label: Word = Field(default="testrack", description="Adding this label starts a run.")
    paths: Many[RelativePath] = Field(default=(".",), description="A push is tested if it touches these.")
    ignore_paths: Many[RelativePath] = Field(default=(), description="Changes to these do not count.")
    affected: bool = Field(default=False, description="Leave out the tests that a change cannot affect.")
    inputs: Many[HostPath] = Field(
        default=(), description="The server's folders that the job's inputs may name."
    )
    git: GitUrl | None = Field(default=None, description="What to clone, if not GitHub's HTTPS address.")
    api: HttpUrl = Field(default="https://api.github.com", description="For GitHub Enterprise Server.")

    @property
    def clone_url(self) -> str:
        return self.git or f"https://github.com/{self.repository}.git"
