"""What is known of a token, which is never the token itself."""

from enum import StrEnum

from testrack.core.record import Record


class TokenRole(StrEnum):
    READ = "read"
    SUBMIT = "submit"
    WORKER = "worker"
    ADMIN = "admin"


class TokenSummary(Record):
    name: str
    role: TokenRole
    created_at: float
