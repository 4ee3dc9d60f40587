from testrack.agent.execution.echo import SLOW_S, TAIL_BYTES, Echo


class Listener:
    def __init__(self, *, verbose=False):
        self.now, self.events = 0, []
        self.echo = Echo("pixel", self.events.append, verbose=verbose, clock=lambda: self.now)

    def after(self, seconds, data=b""):
        self.now += seconds
        self.echo.write(data)
        return b"".join(event.log for event in self.events)


def test_a_verbose_run_sends_each_line_at_once_and_half_a_line_in_a_pause():
    listener = Listener(verbose=True)
    assert listener.after(0, b"one\ntw") == b"pixel | one\n"
    assert listener.after(0) == b"pixel | one\npixel | tw\n"
    assert all(event.is_awaited for event in listener.events)


def test_quick_tests_send_nothing_however_many_they_are():
    listener = Listener()
    for _ in range(100):
        listener.after(SLOW_S / 2, b"chatter\n" * 100)
        listener.echo.end_test()
    assert not listener.events


def test_a_slow_test_sends_what_it_has_printed_and_at_its_end_the_rest():
    listener = Listener()
    assert listener.after(0, b"loading\n") == b""
    assert listener.after(SLOW_S) == listener.after(0, b"done\n") == b"pixel | loading\n"
    listener.echo.end_test()
    assert listener.after(1, b"next\n") == b"pixel | loading\npixel | done\n"
    assert not any(event.is_awaited for event in listener.events)


def test_a_flood_of_an_hour_stays_small_and_can_still_be_followed():
    listener = Listener()
    for second in range(3600):
        listener.now = second
        listener.echo.write(b"a line of some forty bytes, at %06d s\n" % second * 200)
    sent = listener.after(0)
    assert len(sent) < 1.2 * 2**20
    assert all(len(each.log) < 2 * TAIL_BYTES for each in listener.events)
    assert listener.events[-1].log.startswith(b"pixel | [...]\npixel | a line")
    assert int(sent.split()[-2]) > 3540
