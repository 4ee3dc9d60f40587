"""Signing in and out. The cookie holds the token itself, so revoking a token signs its users out."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from testrack.server.api.access import READERS, is_allowed
from testrack.server.api.backend import TheBackend
from testrack.server.web.pages import COOKIE, PageRoute, redirect, render

_COOKIE_LIFE_S = 30 * 24 * 3600
_LOCAL_PATH = re.compile(r"/(?![/\\])\S*")

router = APIRouter(route_class=PageRoute)


@router.get("/login")
def login_page(request: Request) -> Response:
    return render(request, "login.html", then="/", message="")


@router.post("/login")
def login(
    request: Request,
    backend: TheBackend,
    token: Annotated[str, Form()] = "",
    then: Annotated[str, Form()] = "/",
) -> Response:
    token = token.strip()
    role = backend.role_of(token)
    if not is_allowed(role, READERS):
        message = f"A {role} token cannot open the dashboard." if role else "This server knows no such token."
        return render(request, "login.html", 401, then=then, message=message)
    response = redirect(then if _LOCAL_PATH.fullmatch(then) else "/")
    is_secure = request.headers.get("origin", "").startswith("https:")
    # Lax, so that a link from a pull request opens signed in.
    response.set_cookie(COOKIE, token, _COOKIE_LIFE_S, httponly=True, samesite="lax", secure=is_secure)
    return response


@router.post("/logout")
def logout() -> Response:
    response = redirect("/login")
    response.delete_cookie(COOKIE)
    return response
