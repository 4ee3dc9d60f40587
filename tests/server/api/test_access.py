import re

from fastapi.routing import iter_route_contexts

from testrack.messages.tokens import TokenRole
from testrack.server.store import tokens

OPEN = {"GET /healthz", "GET /login", "POST /logout", "GET /assets/{name}"}
"""The login page needs the assets."""
CHECKED_OTHERWISE = {"POST /login", "POST /api/v1/github/webhook"}
ROLES_BESIDES_ADMIN = {
    r".* /api/v1/workers/.*": {"worker"},
    r".* /api/v1/blobs/(download|large|.*/outline|.*/pieces)": {"read", "submit", "worker"},
    r"POST /api/v1/blobs.*": {"submit", "worker"},
    r"POST (/api/v1)?/runs.*": {"submit"},
    r"GET .*": {"read", "submit"},
    r".*": set(),
}
"""The first that matches holds, so a new route that changes something is taken to be for admins."""


def routes(api):
    return {
        f"{method} {route.path}" for route in iter_route_contexts(api.app.routes) for method in route.methods
    }


def status(api, route, role):
    method, path = route.split()
    path = path.replace("/assets/{name}", "/assets/style.css")
    return api.ask(method, re.sub(r"{.*?}", "1", path), role).status_code


def test_every_route_needs_a_token_but_health_and_login(api):
    with api.store.write() as db:
        revoked = tokens.create(db, "leaver", TokenRole.ADMIN)
    assert status(api, "GET /api/v1/runs", revoked) == 200
    with api.store.write() as db:
        tokens.revoke(db, "leaver")
    for token in (None, "trk_unknown", revoked):
        assert {route for route in routes(api) if status(api, route, token) != 401} == OPEN


def test_each_role_can_do_only_its_own_part(api):
    guarded = routes(api) - OPEN - CHECKED_OTHERWISE
    assert {"GET /metrics", "GET /api/v1/openapi.json", "POST /api/v1/workers/sync", "GET /"} <= guarded
    for route in guarded:
        allowed = next(roles for shape, roles in ROLES_BESIDES_ADMIN.items() if re.fullmatch(shape, route))
        statuses = {role: status(api, route, role) for role in TokenRole}
        assert {role for role, code in statuses.items() if code != 403} == {"admin", *allowed}, route
        assert not {401, 500} & set(statuses.values()), route
