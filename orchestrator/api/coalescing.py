"""Requests that wait for the same lock are answered together, so each costs less the busier the server is."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from anyio import CapacityLimiter, to_thread

_GROUP_BYTES = 1 << 20

Answer = Callable[[Sequence[bytes]], list[str]]


@dataclass(eq=False)
class _Request:
    body: bytes
    reply: str | None = None


class Coalescer:
    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._waiting: deque[_Request] = deque()
        self._thread = CapacityLimiter(1)
        """Its own, since slow requests can take all of the common ones."""

    async def reply_to(self, body: bytes, answer: Answer) -> str:
        """`answer` replies to several bodies. If it fails, each is tried again alone."""
        request = _Request(body)
        self._waiting.append(request)
        async with self._turn:
            group = self._next_group() if request in self._waiting else []
            if len(group) > 1:
                with suppress(Exception):
                    replies = await self._answer(answer, [each.body for each in group])
                    for each, reply in zip(group, replies, strict=True):
                        each.reply = reply
            if not request.reply:
                [request.reply] = await self._answer(answer, [body])
            return request.reply

    async def _answer(self, answer: Answer, bodies: Sequence[bytes]) -> list[str]:
        return await to_thread.run_sync(answer, bodies, limiter=self._thread)

    def _next_group(self) -> list[_Request]:
        group, size = [], 0
        while self._waiting and size < _GROUP_BYTES:
            group.append(self._waiting.popleft())
            size += len(group[-1].body)
        return group
