"""The few calls to GitHub's REST API that the farm makes."""

import time
from collections.abc import Iterator
from functools import cached_property
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import httpx

from testrack.core.errors import InputError
from testrack.reports.wording import one_line
from testrack.server.triggers.github.events import Comment, Pull, User
from testrack.server.triggers.github.settings import GitHubSettings
from testrack.server.triggers.outbox import http
from testrack.server.triggers.outbox.queue import PostponedError

_STATUS_CONTEXT = "testrack"
_DESCRIPTION_CHARS = 140
_LISTED_FILES = 3000
_MOST_PAGES = 100
_SECONDARY_PAUSE_S = 60
_LONGEST_PAUSE_S = 3600


class GitHub:
    def __init__(self, settings: GitHubSettings) -> None:
        if not settings.token:
            raise InputError("github: `token` is missing; set TESTRACK_GITHUB_TOKEN")
        self._api = settings.api.rstrip("/")
        self._repository = f"{self._api}/repos/{settings.repository}"
        self._headers = {
            "authorization": f"Bearer {settings.token}",
            "accept": "application/vnd.github+json",
            "x-github-api-version": "2022-11-28",
            "user-agent": "testrack",
        }
        self._quiet_until = 0.0
        self._pause_s = _SECONDARY_PAUSE_S

    @cached_property
    def me(self) -> User:
        return User.model_validate(self._call("GET", f"{self._api}/user").json())

    def can_write(self, login: str) -> bool:
        url = f"{self._repository}/collaborators/{quote(login, safe='')}/permission"
        response = self._call("GET", url, may_be_missing=True)
        return response.is_success and response.json()["permission"] in ("write", "admin")

    def pull(self, pr: int) -> Pull:
        return Pull.model_validate(self._call("GET", f"{self._repository}/pulls/{pr}").json())

    def changed_paths(self, pr: int) -> list[str] | None:
        """Both names of a file that moved. None if there are more than GitHub lists."""
        files = list(self._pages(f"{self._repository}/pulls/{pr}/files"))
        if len(files) >= _LISTED_FILES:
            return None
        return [file[key] for file in files for key in ("filename", "previous_filename") if file.get(key)]

    def comments(self, pr: int) -> Iterator[Comment]:
        return map(Comment.model_validate, self._pages(f"{self._repository}/issues/{pr}/comments"))

    def add_comment(self, pr: int, body: str) -> None:
        self._call("POST", f"{self._repository}/issues/{pr}/comments", json={"body": body})

    def edit_comment(self, comment: Comment, body: str) -> None:
        self._call("PATCH", f"{self._repository}/issues/comments/{comment.id}", json={"body": body})

    def set_status(self, commit: str, state: str, description: str, link: str | None) -> None:
        description = one_line(description, _DESCRIPTION_CHARS)
        status = {"state": state, "description": description, "target_url": link, "context": _STATUS_CONTEXT}
        self._call("POST", f"{self._repository}/statuses/{commit}", json=status)

    def _pages(self, listing: str) -> Iterator[Any]:
        url = f"{listing}?per_page=100"
        for _ in range(_MOST_PAGES):
            response = self._call("GET", url)
            yield from response.json()
            if "next" not in response.links:
                return
            url = response.links["next"]["url"]
            if not url.startswith(f"{self._api}/"):
                raise http.ServiceError(f"the next page of {listing} is outside the API; check `api`")
        raise http.ServiceError(f"{listing} has more than {_MOST_PAGES} pages")

    def _call(
        self, method: str, url: str, *, may_be_missing: bool = False, json: Any = None
    ) -> httpx.Response:
        self._postpone_if_limited()
        response = http.request("GitHub", method, url, headers=self._headers, json=json)
        self._heed_rate_limits(response)
        if response.is_success or (may_be_missing and response.status_code == HTTPStatus.NOT_FOUND):
            return response
        self._postpone_if_limited()
        answer = f"{response.status_code} {one_line(response.text, 300)}"
        raise http.ServiceError(f"GitHub answered {method} {url} with {answer}")

    def _postpone_if_limited(self) -> None:
        if time.time() < self._quiet_until:
            raise PostponedError("GitHub's rate limit is reached", self._quiet_until)

    def _heed_rate_limits(self, response: httpx.Response) -> None:
        headers, now = response.headers, time.time()
        is_limited = response.status_code == HTTPStatus.TOO_MANY_REQUESTS or (
            response.status_code == HTTPStatus.FORBIDDEN and "rate limit" in response.text.lower()
        )
        if "retry-after" in headers:
            self._quiet_until = now + float(headers["retry-after"])
        elif headers.get("x-ratelimit-remaining") == "0":
            self._quiet_until = float(headers["x-ratelimit-reset"])
        elif is_limited:
            self._quiet_until = now + self._pause_s
            self._pause_s = min(self._pause_s * 2, _LONGEST_PAUSE_S)
        elif response.is_success:
            self._pause_s = _SECONDARY_PAUSE_S
