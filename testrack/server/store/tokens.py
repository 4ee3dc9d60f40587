"""Tokens. Only their hashes are kept, and they are random enough to need no salt."""

import hashlib
import secrets

from sqlalchemy import select

from testrack.core.errors import InputError
from testrack.messages.tokens import TokenRole, TokenSummary
from testrack.server.store.database import Transaction
from testrack.server.store.schema.farm import Token

_LONGEST_NAME = 64


def draw() -> str:
    return f"trk_{secrets.token_urlsafe(32)}"


def create(db: Transaction, name: str, role: TokenRole) -> str:
    name = name.strip()
    if not (name.isprintable() and 0 < len(name) <= _LONGEST_NAME):
        raise InputError(f"a token's name has 1 to {_LONGEST_NAME} printable characters")
    if db.scalar(select(Token.id).filter_by(name=name)):
        raise InputError(f'there is already a token called "{name}"; revoke it, or choose another name')
    secret = draw()
    db.add(Token(name=name, sha256=_hash(secret), role=role, created_at=db.now))
    return secret


def revoke(db: Transaction, name: str) -> None:
    if (token := db.scalar(select(Token).filter_by(name=name.strip()))) is None:
        raise InputError(f'there is no token called "{name}"')
    db.delete(token)


def listed(db: Transaction) -> list[TokenSummary]:
    rows = db.scalars(select(Token).order_by(Token.name))
    return [TokenSummary(name=row.name, role=TokenRole(row.role), created_at=row.created_at) for row in rows]


def role_of(db: Transaction, secret: str) -> TokenRole | None:
    role = db.scalar(select(Token.role).filter_by(sha256=_hash(secret)))
    return TokenRole(role) if role else None


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
