from testrack.core.frameworks.framework import Ended
from testrack.core.harnesses.signature import signature
from testrack.core.harnesses.transcript import Stretch
from testrack.core.outcomes import Outcome


def test_failures_for_which_a_framework_gives_no_message_differ_by_their_output():
    def failing(output):
        stretch = Stretch(None, test="t", result=Ended("t", Outcome.FAILED))
        stretch.log.write(output)
        return signature(stretch.attempt().message)

    assert failing(b"1 != 2\n") == "The test failed. 1 != 2"
    assert failing(b"no such file\n") == "The test failed. no such file"
