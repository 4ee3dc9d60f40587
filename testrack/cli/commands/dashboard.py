"""`testrack dashboard`."""

import signal
import threading
import webbrowser
from contextlib import suppress
from typing import Annotated

from typer import Option

from testrack.core.home import home


def dashboard(
    port: Annotated[int, Option(min=0, max=65535, help="On loopback; by default, any free one.")] = 0,
    browser: Annotated[bool, Option(help="Open a browser.")] = True,
) -> None:
    """Open this machine's runs in a browser."""
    from testrack.local.history import served_history

    with served_history(home(), port) as history, suppress(KeyboardInterrupt):
        print(f"The dashboard is at {history.link}\nCtrl-C ends it.")
        if browser:  # Some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=[history.single_use_link], daemon=True).start()
        while True:
            signal.pause()
