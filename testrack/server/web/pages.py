"""What every page shares: who is asking, the browser's guards, and errors as pages."""

from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from pydantic import StringConstraints

from testrack.core.errors import InputError
from testrack.messages.tokens import TokenRole
from testrack.reports.html import templates
from testrack.server.api.access import READERS, SUBMITTERS, is_allowed, named
from testrack.server.api.backend import TheBackend
from testrack.server.store.database import DatabaseError

COOKIE = "testrack_token"
_TEMPLATES = Path(__file__).parent / "templates"
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}

Exact = Annotated[str, Query(max_length=1000, pattern=r"^[^\x00]*$")]
TestName = Annotated[str, Query(pattern=r"^[^\x00]*$")]
Typed = Annotated[Exact, StringConstraints(strip_whitespace=True)]


def signed_in(*roles: TokenRole) -> Any:
    """A dependency that lets through admins and holders of one of `roles`."""

    def check(request: Request, backend: TheBackend) -> None:
        bearer = request.headers.get("authorization", "").partition("Bearer ")[2]
        token = bearer or request.cookies.get(COOKIE)
        role = request.state.role = backend.role_of(token) if token else None
        if role is None:
            raise HTTPException(401, "Sign in first.")
        if not is_allowed(role, roles):
            raise HTTPException(403, f"This needs the role {named(roles)}, not {role}.")

    return Depends(check)


READING, SUBMITTING, ADMINISTERING = signed_in(*READERS), signed_in(*SUBMITTERS), signed_in()


def render(request: Request, template: str, status_code: int = 200, /, **context: Any) -> HTMLResponse:
    def link(**changes: object) -> str:
        """This page's address with other parameters. An empty one is dropped."""
        parameters = dict(request.query_params) | changes
        return f"?{urlencode({name: value for name, value in parameters.items() if value})}"

    role = getattr(request.state, "role", None)
    page = templates(_TEMPLATES).get_template(template)
    html = page.render(context, served=True, role=role, path=request.url.path, link=link)
    return HTMLResponse(html, status_code, _HEADERS)


def redirect(path: str) -> RedirectResponse:
    return RedirectResponse(path, 303)


class PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                if request.method != "GET" and not _comes_from_here(request):
                    raise HTTPException(403, "This request came from another site, so nothing was done.")
                response = await handle(request)
            except HTTPException as error:
                response = refusal(request, error.status_code, error.detail)
            except RequestValidationError as error:
                problems = (f"{each['loc'][1]}: {each['msg']}" for each in error.errors())
                response = refusal(request, 400, "; ".join(problems))
            except InputError as error:
                response = refusal(request, 400, str(error))
            except DatabaseError as error:
                response = refusal(request, 503, str(error))
            response.headers.update(_HEADERS)
            return response

        return guarded


def _comes_from_here(request: Request) -> bool:
    """SameSite is not enough: it takes another port or a sibling host for the same site."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    # Over plain HTTP, browsers send only this.
    return request.headers.get("origin", "").partition("://")[2] == request.url.netloc


def refusal(request: Request, status: int, message: str) -> Response:
    if status != 401:
        return render(request, "error.html", status, status=status, message=message)
    here = f"{request.url.path}?{request.url.query}".rstrip("?") if request.method == "GET" else "/"
    return render(request, "login.html", status, then=here, message="")
