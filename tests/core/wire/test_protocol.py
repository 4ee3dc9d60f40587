"""The protocol's number follows the shape of what workers and the server send each other."""

import hashlib
import json

from testrack.core.wire.sync import PROTOCOL, Sync, SyncReply

RELEASED_PROTOCOL, RELEASED_SHAPE = 1, "79e1661ea5319caa"
"""Each release sets these to its own."""


def without_prose(schema):
    if isinstance(schema, list):
        return [without_prose(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    prose = {key for key in ("title", "description") if isinstance(schema.get(key), str)}
    return {key: without_prose(part) for key, part in schema.items() if key not in prose}


def test_the_number_is_raised_once_if_the_shape_differs_from_the_released_one():
    schemas = [without_prose(message.model_json_schema()) for message in (Sync, SyncReply)]
    shape = hashlib.sha256(json.dumps(schemas, sort_keys=True).encode()).hexdigest()[:16]
    allowed = {RELEASED_PROTOCOL + 1} | ({RELEASED_PROTOCOL} if shape == RELEASED_SHAPE else set())
    assert PROTOCOL in allowed, f"the shape is now {shape}"
