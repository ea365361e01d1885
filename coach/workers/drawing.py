"""Functions for `EnvPool.ask` that render an environment and name its actions."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np

from coach.env_spec import Array
from coach.simulator import Env

_MODE = "rgb_array"
_TEXT_MODES = ("ansi", "text")


@dataclass(frozen=True)
class Description:
    """What a viewer needs to know about an environment."""

    draws: bool = False
    """Whether it can render RGB arrays."""
    steps_per_second: float | None = None
    """In real time, before any frame skip of Coach's."""
    action_names: tuple[str, ...] = ()


def describe(env: Env | None) -> Description:
    """Describe an environment, or a native batch if `env` is None."""
    if env is None:
        return Description()
    names: tuple[str, ...] = ()
    with suppress(Exception):  # names are optional, and no reason to stop a run
        names = tuple(map(str, env.get_wrapper_attr("get_action_meanings")()))
    rate = env.metadata.get("render_fps")
    has_rate = isinstance(rate, int | float) and 0 < rate < math.inf
    draws = _MODE in (env.metadata.get("render_modes") or ())
    return Description(draws, rate if has_rate else None, names)


def draw(env: Env) -> Array | str:
    """Render the environment as a grey or RGB uint8 image, or return the reason why it cannot."""
    try:
        with _in_render_mode(env, _MODE), _without_devices():
            drawn = np.array(env.render())
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    has_channels = drawn.ndim == 3 and drawn.shape[-1] in (1, 3, 4)
    if drawn.dtype.kind not in "uif" or not drawn.size or not (has_channels or drawn.ndim == 2):
        return f"render() gave {drawn.dtype} of shape {drawn.shape}, which is no picture"
    if drawn.dtype.kind == "f" and drawn.max() <= 1:
        drawn = drawn * 255
    if has_channels:
        drawn = drawn[..., 0] if drawn.shape[-1] == 1 else drawn[..., :3]
    if drawn.dtype != np.uint8:
        drawn = drawn.clip(0, 255)
    return np.ascontiguousarray(drawn, np.uint8)


def draw_as_text(env: Env) -> str | None:
    """The environment's rendering as text, or None if it has none that works."""
    for mode in _TEXT_MODES:
        if mode in (env.metadata.get("render_modes") or ()):
            with suppress(Exception), _in_render_mode(env, mode):
                drawn: object = env.render()
                if isinstance(drawn, str):
                    return drawn
    return None


@contextmanager
def _in_render_mode(env: Env, mode: str) -> Iterator[None]:
    task = env.unwrapped
    before = getattr(task, "render_mode", None)  # a game need not have one
    try:
        task.render_mode = mode
        yield
    finally:
        with suppress(AttributeError):
            task.render_mode = before


@contextmanager
def _without_devices() -> Iterator[None]:
    """Keep pygame and MuJoCo from looking for sound or a screen, which rendering does not need."""
    wanted = {
        "PYGAME_HIDE_SUPPORT_PROMPT": "1",
        "SDL_AUDIODRIVER": "dummy",
        "SDL_NO_SIGNAL_HANDLERS": "1",
    }
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        wanted |= {"SDL_VIDEODRIVER": "dummy", "MUJOCO_GL": "egl"}
    added = {name: value for name, value in wanted.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
