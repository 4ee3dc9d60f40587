"""Who may call a route."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated

from anyio import to_thread
from fastapi import Depends, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from testrack.messages.tokens import TokenRole
from testrack.server.api.backend import TheBackend

READERS = (TokenRole.READ, TokenRole.SUBMIT)
SUBMITTERS = (TokenRole.SUBMIT,)

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def is_allowed(role: TokenRole | None, roles: Sequence[TokenRole]) -> bool:
    return role is TokenRole.ADMIN or role in roles


def named(roles: Sequence[TokenRole]) -> str:
    return " or ".join(roles or [TokenRole.ADMIN])


def allow(*roles: TokenRole) -> Callable[..., Awaitable[None]]:
    """A dependency that lets through admins and holders of one of `roles`."""

    async def check(backend: TheBackend, bearer: _Bearer) -> None:
        token = bearer.credentials if bearer else ""
        role = await to_thread.run_sync(backend.role_of, token, limiter=backend.lookups) if token else None
        if role is None:
            challenge = {"www-authenticate": "Bearer"}
            raise HTTPException(401, "a valid token is needed; set TESTRACK_TOKEN", challenge)
        if not is_allowed(role, roles):
            raise HTTPException(403, f"this needs the role {named(roles)}, not {role}")

    return check
