"""Turning Ctrl-C, SIGTERM and a closed terminal into a request to stop at the next safe place."""

import signal
import threading
import time
from typing import Any, Self


class Interrupts:
    """While entered, the first signal only sets `received`. A second one interrupts at once."""

    def __init__(self) -> None:
        self.received = False
        self._before: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
            for number in (signal.SIGINT, signal.SIGTERM, *hangup):
                self._before[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _handle(self, *_: object) -> None:
        # `timeout` and `make` signal both the process and its group: that is one request.
        if not self.received:
            self.received, self._when = True, time.monotonic()
        elif time.monotonic() - self._when > 1:
            raise KeyboardInterrupt
