import asyncio

from testrack.server.api.coalescing import Coalescer


def send_together(bodies):
    """Each body's reply or error, and the groups that were answered."""
    groups = []

    def answer(group):
        if b"bad" in group:
            raise ValueError
        groups.append(list(group))
        return [body.decode().upper() for body in group]

    async def arrive():
        coalescer = Coalescer()
        replies = [coalescer.reply_to(body, answer) for body in bodies]
        return await asyncio.gather(*replies, return_exceptions=True)

    return asyncio.run(arrive()), groups


def test_requests_that_wait_are_answered_together_and_once():
    assert send_together([b"a", b"b", b"c"]) == (["A", "B", "C"], [[b"a"], [b"b", b"c"]])


def test_a_bad_request_fails_alone():
    replies, groups = send_together([b"a", b"b", b"bad", b"c"])
    assert isinstance(replies.pop(2), ValueError)
    assert (replies, groups) == (["A", "B", "C"], [[b"a"], [b"b"], [b"c"]])


def test_large_requests_go_in_small_groups():
    _, groups = send_together([b"x" * 600_000] * 6)
    assert [len(group) for group in groups] == [1, 2, 2, 1]


def test_in_a_large_farm_a_request_waits_for_company(monkeypatch):
    monkeypatch.setattr("testrack.server.api.coalescing.spacing_s", lambda _: 600)
    groups = []

    def answer(group):
        groups.append(list(group))
        return [body.decode() for body in group]

    async def arrive():
        coalescer = Coalescer()
        await coalescer.reply_to(b"a", answer, workers=1)
        early = asyncio.create_task(coalescer.reply_to(b"b", answer, workers=4))
        await asyncio.sleep(0)
        assert [await coalescer.reply_to(b"c", answer, workers=4), await early] == ["c", "b"]

    asyncio.run(arrive())
    assert groups == [[b"a"], [b"b", b"c"]]
