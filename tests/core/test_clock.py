import os
import signal
import subprocess
import sys
import time

PAUSE_S = 1.5
STOPS_ITSELF = """
import os, signal, time
from testrack.core.clock import awake
before = time.monotonic(), awake()
os.kill(os.getpid(), signal.SIGSTOP)
counted = awake() - before[1]
print(time.monotonic() - before[0] - counted)
"""


def test_the_time_for_which_a_process_is_stopped_is_left_out():
    with subprocess.Popen([sys.executable, "-c", STOPS_ITSELF], stdout=subprocess.PIPE) as process:
        os.waitpid(process.pid, os.WUNTRACED)
        time.sleep(PAUSE_S)
        process.send_signal(signal.SIGCONT)
        assert float(process.stdout.read()) > PAUSE_S - 0.5
