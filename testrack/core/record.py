"""The base of everything that is validated, stored or sent."""

import hashlib
from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Record(BaseModel):
    """Frozen and keyword-only. Unknown fields are ignored, so that a newer peer can add some."""

    model_config = ConfigDict(
        frozen=True,
        defer_build=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
        validate_by_name=True,
        serialize_by_alias=True,
    )

    def digest(self) -> str:
        """The SHA-256 of the record's JSON."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()


class RequestBody(Record):
    """What a user sends to the API, where a mistyped field must not pass unnoticed."""

    # FastAPI warns about a body whose schema is built late.
    model_config = ConfigDict(extra="forbid", defer_build=False)


def stored_as(key: str) -> Any:
    """A field's key in JSON, where a release has stored or published it under another name."""
    return Field(alias=key)
