"""Turning Ctrl-C, SIGTERM and a closed terminal into a request to stop at the next safe place."""

import signal
import threading
import time
from typing import Any, Self

_SECONDS_OF_ONE_REQUEST = 1.0
"""`timeout` and `make` signal both the process and its group. Signals this close count as one."""


class Interrupts:
    """While entered, the first signal only sets `received`. A second raises KeyboardInterrupt."""

    def __init__(self) -> None:
        self.received = False
        self._received_at = 0.0
        self._previous_handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in _stop_signals():
                self._previous_handlers[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._previous_handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _handle(self, *_: object) -> None:
        if not self.received:
            self.received = True
            self._received_at = time.monotonic()
        elif time.monotonic() - self._received_at > _SECONDS_OF_ONE_REQUEST:
            raise KeyboardInterrupt


def _stop_signals() -> list[int]:
    """The signals that stop a run. Windows has no SIGHUP, and under `nohup` it stays ignored."""
    numbers: list[int] = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    return numbers
