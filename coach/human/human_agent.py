"""The agent that asks the keyboard."""

import time
from collections.abc import Callable
from typing import Any

from coach.env_spec import Array
from coach.human.key_map import KeyMap
from coach.simulator import Env

_SECONDS_BETWEEN_POLLS = 0.01


class HumanAgent:
    """Shows each step in a window, and answers with the keys held. It learns nothing."""

    def __init__(self, env: Env, steps_per_second: float, stop: Callable[[], bool]) -> None:
        """Opens the window. `stop` is asked now and then whether to give up waiting for a key."""
        from coach.human.window import Window  # pygame is slow to import

        self._keys = KeyMap(env)
        self._window = Window()
        self._period, self._stop = 1 / steps_per_second, stop
        self._due: float | None = None

    def instructions(self) -> list[str]:
        keys = self._keys.lines(self._window.key_name)
        return ["Keys:", *keys, "Press any key in the window to start. Esc saves and ends."]

    def act(self, view: Array | str, title: str, mask: Any = None) -> Any:
        """A legal action, once a step's time has passed. None when the person has left."""
        window, started = self._window, self._due is not None
        window.show(view, title if started else f"{title} - press any key")
        while True:
            window.listen()
            if window.closed or self._stop():
                return None
            if (now := time.monotonic()) >= (due := self._due or 0.0):
                held = window.take_keys()
                started = started or bool(held)
                if started and (action := self._keys.action(held, mask)) is not None:
                    # Keep the beat, but never hurry to make up for a pause.
                    self._due = (due if now - due < self._period / 2 else now) + self._period
                    return action
            time.sleep(
                min(due - now, _SECONDS_BETWEEN_POLLS) if now < due else _SECONDS_BETWEEN_POLLS
            )

    def close(self) -> None:
        self._window.close()
