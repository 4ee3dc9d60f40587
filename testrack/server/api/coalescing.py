"""Requests that wait for the same lock are answered together, so each costs less the busier the server is."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from anyio import CapacityLimiter, to_thread

from testrack.server.scheduling.pacing import spacing_s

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
        self._arrived = asyncio.Event()
        self._began_at = 0.0
        self._thread = CapacityLimiter(1)
        """Its own, since slow requests can take all of the common ones."""

    async def reply_to(self, body: bytes, answer: Answer, workers: int = 0) -> str:
        """`answer` replies to several bodies. If it fails, each is tried again alone."""
        request = _Request(body)
        self._waiting.append(request)
        self._arrived.set()
        async with self._turn:
            if request in self._waiting:
                await self._await_company(workers)
            group = self._next_group() if request in self._waiting else []
            if len(group) > 1:
                with suppress(Exception):
                    replies = await self._answer(answer, [each.body for each in group])
                    for each, reply in zip(group, replies, strict=True):
                        each.reply = reply
            if not request.reply:
                [request.reply] = await self._answer(answer, [body])
            return request.reply

    async def _await_company(self, workers: int) -> None:
        """A large farm's transactions keep their distance, unless half of its workers are already waiting."""
        if (left_s := self._began_at + spacing_s(workers) - time.monotonic()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(left_s):
                    while len(self._waiting) < workers / 2:
                        self._arrived.clear()
                        await self._arrived.wait()
        self._began_at = time.monotonic()

    async def _answer(self, answer: Answer, bodies: Sequence[bytes]) -> list[str]:
        return await to_thread.run_sync(answer, bodies, limiter=self._thread)

    def _next_group(self) -> list[_Request]:
        group, size = [], 0
        while self._waiting and size < _GROUP_BYTES:
            group.append(self._waiting.popleft())
            size += len(group[-1].body)
        return group
