"""What every route works with."""

import secrets
from dataclasses import dataclass, field
from typing import Annotated

from anyio import CapacityLimiter
from fastapi import Depends, Request

from testrack.messages.submission import LARGEST_FILE_BYTES
from testrack.messages.tokens import TokenRole
from testrack.server.api.coalescing import Coalescer
from testrack.server.reconciler import Reconciler
from testrack.server.store import tokens
from testrack.server.store.database import Store


@dataclass(frozen=True, kw_only=True)
class Backend:
    store: Store
    reconciler: Reconciler
    max_blob_bytes: int = LARGEST_FILE_BYTES
    own_token: str | None = None
    """A token that lasts as long as this process, and is stored nowhere."""
    own_role: TokenRole = TokenRole.ADMIN
    syncs: Coalescer = field(default_factory=Coalescer)
    lookups: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(2))
    """Of tokens. A burst of requests would otherwise open and close a database connection for each."""

    def role_of(self, token: str) -> TokenRole | None:
        if self.own_token and secrets.compare_digest(token.encode(), self.own_token.encode()):
            return self.own_role
        with self.store.read() as db:
            return tokens.role_of(db, token)


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


TheBackend = Annotated[Backend, Depends(_backend)]
