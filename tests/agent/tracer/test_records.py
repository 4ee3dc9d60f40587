from hypothesis import given, settings
from hypothesis import strategies as st

from testrack.agent.tracer.records import Sieve
from testrack.agent.tracer.watch import Watch

MARK = "0123456789abcdef"
OUTPUT = st.lists(
    st.sampled_from([b"\x1d", b"\x1d0123", b"\n", b"\r", b"\xff", b"text", MARK.encode()[1:]])
).map(b"".join)
RECORD = st.sampled_from([b"lost\t1\t", b"use\tGPU\t0"]).map(lambda record: [record])


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(OUTPUT | RECORD), st.integers(1, 40))
def test_output_and_records_come_apart_in_order_wherever_they_are_cut(pieces, size):
    def flat(pieces):
        return [each for piece in pieces for each in piece]

    sieve = Sieve(MARK)
    data = b"".join(piece if isinstance(piece, bytes) else sieve.framed(piece[0]) for piece in pieces)
    sifted = [
        piece for start in range(0, len(data), size) for piece in sieve.feed(data[start : start + size])
    ]
    assert flat([*sifted, sieve.flush()]) == flat(pieces)


def test_a_damaged_record_is_a_doubt():
    watch = Watch("no witness")
    assert watch.trace().unobserved == "no witness"
    watch.take([b"witness\t1\t", b"submit\tGPU"])
    assert "damaged" in watch.trace().unobserved
