"""Finding an environment's action masks, and giving all of them the form `info['action_mask']`."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import spaces

from coach.env_spec import MASK, Array
from coach.errors import InputError
from coach.mask_method import METHOD, batch_has_method, batch_masks
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.interface import has_mask_entry
from coach.preprocessing.observer import Info
from coach.preprocessing.spaces import Space
from coach.simulator import Env
from coach.workers.boundary.making import envs_inside

IGNORED = (
    "This run began without action masks, so it goes on without them. To have them obeyed, start a "
    "new run from its weights with -crd."
)
_LOOKALIKES = (MASK, METHOD, "get_action_mask", "valid_action_mask", "legal_actions")

MaskReader = Callable[[Any], Any]
"""Takes the current observation, and returns the mask that goes with it."""


def find_mask_reader(
    env: Env, codec: ActionCodec, info: Info, notice: Callable[[str], None]
) -> MaskReader | None:
    """Return what reads an environment's masks, or None if they are in `info` or there are none.

    Args:
        info: that of the environment's first reset.
        notice: is told of what looks like a mask and is not used.
    """
    if MASK in info or not codec.choices:
        return None
    if env.has_wrapper_attr(METHOD):
        reason = _why_unusable(env, codec)
        if reason is None:
            found = env.get_wrapper_attr(METHOD)
            if callable(found):
                return lambda _: found()
            return lambda _: env.get_wrapper_attr(METHOD)  # an attribute or a property
        notice(f"{METHOD} {reason}, so it masks nothing.")
    if has_mask_entry(env.observation_space, codec):
        return mask_in_observation
    if lookalike := _find_lookalike(env, info):
        notice(
            f"The environment has {lookalike}, which masks nothing. Coach obeys info[{MASK!r}], a "
            f"method {METHOD}(), or an entry {MASK!r} of the observation."
        )
    return None


def batch_has_usable_method(batch: Any, codec: ActionCodec, notice: Callable[[str], None]) -> bool:
    """Whether a `VectorEnv` that has been reset gives masks by `action_masks()`."""
    if not batch_has_method(batch):
        return False
    reason = None
    inside = envs_inside(batch)
    if inside and inside[0].has_wrapper_attr(METHOD):
        reason = _why_unusable(inside[0], codec)
    elif _is_stub(lambda: batch_masks(batch)):
        reason = "is not implemented"
    if reason:
        notice(f"{METHOD} {reason}, so it masks nothing.")
    return reason is None


def _why_unusable(env: Env, codec: ActionCodec) -> str | None:
    """Say why an environment's `action_masks` is not meant for this agent, or return None.

    A method that is meant for it and gives a faulty mask is refused later, with the first mask.
    """
    found = env.get_wrapper_attr(METHOD)
    if not callable(found):
        return None if _fits(found, codec) else f"is no method, and no mask for {codec.space}"
    if _needs_arguments(found) or _is_stub(found):
        return "needs arguments or is not implemented"
    inner_space = getattr(env.unwrapped, "action_space", codec.space)
    if inner_space != codec.space and not _fits(found(), codec):
        return f"does not fit {codec.space}, which a wrapper has made of {inner_space}"
    return None


def _fits(mask: Any, codec: ActionCodec) -> bool:
    try:
        codec.flatten_mask(mask, may_be_empty=True)
    except (InputError, TypeError, ValueError):
        return False
    return True


def _find_lookalike(env: Env, info: Info) -> str | None:
    """Describe a method or an entry of `info` that is named like a mask, and is not read."""
    for name in _LOOKALIKES:
        if name in info:
            return f"info[{name!r}]"
        if name != METHOD and callable(getattr(type(env.unwrapped), name, None)):
            return f"a method {name}()"
    return None


def _needs_arguments(method: Callable[..., Any]) -> bool:
    with suppress(ValueError):  # native code may have no signature
        try:
            inspect.signature(method).bind()
        except TypeError:
            return True
    return False


def _is_stub(method: Callable[[], Any]) -> bool:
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
        parts = [part for mask in masks for part in _mask_parts(mask)]
        values = np.concatenate(parts)
    except (TypeError, ValueError):  # no mask, or a faulty one, which preprocessing names
        return []
    others = values[(values > 0) & (values != 1)]
    if not others.size:
        return []
    rule = "needs True or 1 for each legal option, and False or 0 for each other"
    if all(np.array_equal(part, np.arange(part.size)) for part in parts):
        raise InputError(f"The action mask lists the numbers of actions, but {rule}.")
    return [
        f"The action mask has {others[0]:g} in it. Each entry above 0 makes its own option legal. "
        f"If the entries are the numbers of the legal actions, that is wrong: a mask {rule}."
    ]


def _mask_parts(mask: Any) -> Iterator[Array]:
    """Yield the numbers of each array in a mask, which may be nested as the action space is."""
    if isinstance(mask, Mapping):
        for part in mask.values():
            yield from _mask_parts(part)
    elif isinstance(mask, list | tuple) and not all(np.isscalar(entry) for entry in mask):
        for part in mask:
            yield from _mask_parts(part)
    elif mask is not None:
        yield np.asarray(mask, np.float64).ravel()


def unfit_entry_notices(space: Space, codec: ActionCodec) -> list[str]:
    """A notice if the observation has a part that is named like a mask, and cannot be one."""
    is_named = isinstance(space, spaces.Dict) and MASK in space.spaces
    if not is_named or not codec.choices or has_mask_entry(space, codec):
        return []
    return [
        f"The observation's {MASK!r} is only an input, and masks nothing: a mask for {codec.space} "
        f"has {sum(codec.choices)} flags."
    ]
