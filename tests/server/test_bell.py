import asyncio

from testrack.server.bell import Bell


def test_a_thread_wakes_all_who_listen_and_none_who_has_left():
    async def listen():
        bell = Bell()
        with bell.listening() as left:
            pass
        with bell.listening() as one, bell.listening() as other:
            await asyncio.to_thread(bell.ring)
            return [each.is_set() for each in (one, other, left)]

    assert asyncio.run(listen()) == [True, True, False]
