"""The agent that takes its actions from the keyboard."""

import time
from collections.abc import Callable
from typing import Any

from coach.env_spec import Array
from coach.human.key_map import KeyMap
from coach.simulator import Env

_SECONDS_BETWEEN_POLLS = 0.01


class HumanAgent:
    """Shows each step in a window, and acts on the keys that are held. It learns nothing."""

    def __init__(self, env: Env, steps_per_second: float, stop: Callable[[], bool]) -> None:
        """Open the window.

        Args:
            env: the environment, whose action space decides the keys.
            steps_per_second: the pace of the game.
            stop: is polled while waiting for a key, and ends the wait by returning True.
        """
        from coach.human.window import Window  # pygame is slow to import

        self._keys = KeyMap(env)
        self._window = Window()
        self._period = 1 / steps_per_second
        self._stop = stop
        self._due: float | None = None
        """When the next step is due. None until the first key is pressed."""

    def instructions(self) -> list[str]:
        """The lines that tell the player which keys to use."""
        keys = self._keys.lines(self._window.key_name)
        return ["Keys:", *keys, "Press any key in the window to start. Esc saves and ends."]

    def act(self, view: Array | str, title: str, mask: Any = None) -> Any:
        """Show a step, wait until the next is due, and return the action of the held keys.

        Args:
            view: a grey [H, W] or RGB [H, W, 3] picture, or a text.
            title: the window's title.
            mask: for a `Discrete` space, which actions are legal.

        Returns:
            A legal action, or None if the player has quit.
        """
        window = self._window
        started = self._due is not None
        due = self._due or 0.0
        window.show(view, title if started else f"{title} - press any key")
        while True:
            window.listen()
            if window.closed or self._stop():
                return None
            now = time.monotonic()
            if now < due:
                time.sleep(min(due - now, _SECONDS_BETWEEN_POLLS))
                continue
            held = window.take_keys()
            started = started or bool(held)
            action = self._keys.action(held, mask) if started else None
            if action is not None:
                # Keep a steady pace, but do not speed up to make up for a pause.
                is_on_time = now - due < self._period / 2
                self._due = (due if is_on_time else now) + self._period
                return action
            time.sleep(_SECONDS_BETWEEN_POLLS)

    def close(self) -> None:
        self._window.close()
