"""GitHub as its documentation describes it, for one repository: the REST calls, and signed webhooks."""

import hmac
import json
import re
import uuid
from datetime import UTC, datetime
from itertools import count
from urllib.parse import parse_qsl, urlsplit

REPOSITORY = "acme/engine"
TOKEN = "ghp_standInToken"
SECRET = "a webhook's secret"
BOT = "rack-bot"
_PERMISSIONS = {"admin": "admin", "writer": "write", "triager": "read", BOT: "write"}


def signed(body, event, secret=SECRET):
    signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
    headers = {"x-hub-signature-256": f"sha256={signature}", "x-github-delivery": str(uuid.uuid4())}
    return {"content": body, "headers": headers | {"x-github-event": event}}


class StandIn:
    def __init__(self):
        self.url = None
        self.pull, self.files, self.comments, self.statuses, self.calls = None, [], [], {}, []
        self.refusal = None
        """While it is set, the answer to every call."""
        self._ids, self._seconds = count(1), count(1_800_000_000)

    def settings(self, project, **keys):
        return {"repository": REPOSITORY, "job": "job.yaml", "git": str(project), "api": self.url} | keys

    def push(self, commit, *, fork=False, same_second=False):
        """Like the two methods below, it gives the webhook's request."""
        own = {"full_name": REPOSITORY}
        head = {"ref": "topic", "sha": commit, "repo": {"full_name": "stranger/engine"} if fork else own}
        if self.pull is None:
            self.pull = {"number": 7, "state": "open", "labels": [], "head": head}
            self.pull["base"] = {"ref": "main", "sha": "0" * 40, "repo": own}
            return self.change("opened")
        before, self.pull["head"] = self.pull["head"]["sha"], head
        return self.change("synchronize", same_second=same_second, before=before, after=commit)

    def change(self, action, sender="author", *, same_second=False, **more):
        if not same_second:
            self.pull["updated_at"] = f"{datetime.fromtimestamp(next(self._seconds), UTC):%Y-%m-%dT%H:%M:%SZ}"
        self.pull["state"] = "closed" if action == "closed" else "open"
        self.pull["labels"] += [more["label"]] if action == "labeled" else []
        return _event("pull_request", action, sender, number=7, pull_request=self.pull, **more)

    def say(self, login, body, action="created"):
        self.comments.append({"id": next(self._ids), "body": body, "user": {"login": login}})
        issue = {"number": 7, "pull_request": {"url": f"{self.url}/repos/{REPOSITORY}/pulls/7"}}
        return _event("issue_comment", action, login, issue=issue, comment=self.comments[-1])

    @property
    def ours(self):
        return [comment["body"] for comment in self.comments if comment["user"]["login"] == BOT]

    def answer(self, method, path, headers, body):
        self.calls.append(f"{method} {path}")
        if self.refusal:
            return self.refusal
        if headers["authorization"] != f"Bearer {TOKEN}":
            return 401, {}, {"message": "Bad credentials"}
        call = f"{method} {urlsplit(path).path.removeprefix(f'/repos/{REPOSITORY}')}"
        routes = {
            "GET /user": lambda: (200, {}, {"login": BOT}),
            "GET /pulls/7": lambda: (200, {}, self.pull),
            "GET /pulls/7/files": lambda: self._page(path, self.files[:3000]),
            "GET /issues/7/comments": lambda: self._page(path, self.comments),
            "POST /issues/7/comments": lambda: self._write(body["body"]),
            r"PATCH /issues/comments/(\d+)": lambda number: self._write(body["body"], int(number)),
            r"POST /statuses/(\w{40})": lambda commit: self._set_status(commit, body),
            "GET /collaborators/(.+)/permission": _permission,
        }
        for pattern, route in routes.items():
            if match := re.fullmatch(pattern, call):
                return route(*match.groups())
        return 404, {}, {"message": "Not Found"}

    def _page(self, path, items):
        query = dict(parse_qsl(urlsplit(path).query))
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        link = f'<{self.url}{urlsplit(path).path}?per_page={size}&page={page + 1}>; rel="next"'
        return 200, {"link": link} if items[page * size :] else {}, items[(page - 1) * size : page * size]

    def _write(self, text, number=None):
        if len(text) > 65_536:
            return 422, {}, {"message": "Validation Failed"}
        if number is None:
            self.say(BOT, text)
            return 201, {}, self.comments[-1]
        [comment] = (each for each in self.comments if each["id"] == number)
        comment["body"] = text
        return 200, {}, comment

    def _set_status(self, commit, status):
        if status["state"] not in ("error", "failure", "pending", "success") or status["description"][140:]:
            return 422, {}, {"message": "Validation Failed"}
        self.statuses[commit] = status
        return 201, {}, status


def _permission(login):
    if login in _PERMISSIONS:
        return 200, {}, {"permission": _PERMISSIONS[login]}
    return 404, {}, {"message": "Not Found"}


def _event(name, action, sender, **more):
    payload = {"action": action, "repository": {"full_name": REPOSITORY}, "sender": {"login": sender}} | more
    return signed(json.dumps(payload).encode(), name)
