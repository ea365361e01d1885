"""Finding an environment's action masks, and giving all of them the form `info['action_mask']`."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import spaces

from coach.env_spec import MASK
from coach.errors import InputError
from coach.mask_method import METHOD
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.interface import has_mask_entry
from coach.preprocessing.observer import Info
from coach.preprocessing.spaces import Space
from coach.simulator import Env

IGNORED = (
    "This run began without action masks, so it goes on without them. To have them obeyed, start a "
    "new run from its weights with -crd."
)

MaskReader = Callable[[Any], Any]
"""Takes the current observation, and returns the mask that goes with it."""


def find_mask_reader(
    env: Env, codec: ActionCodec, info: Info, notice: Callable[[str], None]
) -> MaskReader | None:
    """Return what reads an environment's masks, or None if they are in `info` or there are none.

    Args:
        info: that of the environment's first reset.
        notice: is told of a method that has the usual name and cannot be used.
    """
    if MASK in info or not codec.choices:
        return None
    if env.has_wrapper_attr(METHOD):
        found = env.get_wrapper_attr(METHOD)
        if not callable(found):
            return lambda _: env.get_wrapper_attr(METHOD)  # an attribute or a property
        if not _is_stub_or_needs_arguments(found):
            return lambda _: found()
        notice(f"{METHOD}() needs arguments or is not implemented, so it masks nothing.")
    return mask_in_observation if has_mask_entry(env.observation_space, codec) else None


def _is_stub_or_needs_arguments(method: Callable[..., Any]) -> bool:
    with suppress(ValueError):  # native code may have no signature
        try:
            inspect.signature(method).bind()
        except TypeError:
            return True
    try:
        method()
    except NotImplementedError:
        return True
    return False


def mask_in_observation(observation: Any) -> Any:
    """Return the observation's mask. Preprocessing names an observation that lacks it."""
    try:
        return observation[MASK]
    except (LookupError, TypeError):
        return None


def with_mask(reader: MaskReader, observation: Any, info: Info, done: bool = False) -> Info:
    """Return a copy of `info` with the mask in it.

    Args:
        done: the episode is over. Its last mask serves only for bootstrapping, and other toolkits
            never ask for it, so the environment may fail to give one.
    """
    if done:
        with suppress(Exception):
            return {**info, MASK: reader(observation)}
        return info
    return {**info, MASK: reader(observation)}


def check_first_masks(masks: Sequence[Any]) -> list[str]:
    """Return a notice if the environments' first masks hold counts, such as the cards in a hand.

    Raises:
        InputError: if each is 0, 1, 2 and so on, which lists the legal actions by their numbers.
    """
    try:
        values = np.asarray(masks, np.float64).reshape(len(masks), -1)
    except (TypeError, ValueError):  # a nested or faulty mask, which preprocessing looks at
        return []
    others = values[(values > 0) & (values != 1)]
    if not others.size:
        return []
    rule = "needs True or 1 for each legal option, and False or 0 for each other"
    if (values == np.arange(values.shape[1])).all():
        raise InputError(f"The action mask lists the numbers of actions, but {rule}.")
    return [
        f"The action mask has {others[0]:g} in it. Each entry above 0 makes its own option legal. "
        f"If the entries are the numbers of the legal actions, that is wrong: a mask {rule}."
    ]


def unfit_entry_notices(space: Space, codec: ActionCodec) -> list[str]:
    """A notice if the observation has a part that is named like a mask, and cannot be one."""
    is_named = isinstance(space, spaces.Dict) and MASK in space.spaces
    if not is_named or not codec.choices or has_mask_entry(space, codec):
        return []
    return [
        f"The observation's {MASK!r} is only an input, and masks nothing: a mask for {codec.space} "
        f"has {sum(codec.choices)} flags."
    ]
