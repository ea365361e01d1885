"""Asking a goal environment what a step would have earned, had its goal been another."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from coach.env_spec import ACHIEVED_GOAL, DESIRED_GOAL, IS_SUCCESS, Array, Arrays, Input, input_key
from coach.errors import BadValueError, CoachError, InputError
from coach.preprocessing.spaces import Space
from coach.raw_frames import raw_frames
from coach.simulator import Env
from coach.workers.boundary.failures import EnvCallError, format_traceback
from coach.workers.boundary.results import describe
from coach.workers.pool import EnvPool


class GoalFunctions:
    """Calls `compute_reward` and `compute_terminated` of a training environment, wherever it runs.

    Raises:
        InputError: if the pool's observations have no goals that can be relabelled.
    """

    def __init__(self, pool: EnvPool, warn: Callable[[str], None]) -> None:
        self._pool = pool
        self._warn = warn
        self._space = _goal_space(pool.interface.observation_space, pool.env_spec.inputs)
        self._keys_warned_of: set[str] = set()

    def __call__(self, achieved: Array, desired: Array, info: Arrays) -> tuple[Array, Array]:
        """Return [N] raw rewards, and [N] what `compute_terminated` says, or False without one.

        Args:
            achieved: [N, ...] the goals that some steps achieved, as preprocessed frames.
            desired: [N, ...] the goals to judge them by.
            info: [N] for each entry of those steps' `info` that was stored.
        """
        answer = self._ask(achieved, desired, info)
        if answer.missing.needed:
            wanted = [*info, *sorted(answer.missing.needed)]
            raise InputError(
                f"The environment's compute_reward or compute_terminated reads "
                f"{_entries(answer.missing.needed)}, which the replay does not store. Set "
                f"agent.info_keys = {wanted}."
            )
        if optional := answer.missing.optional - self._keys_warned_of:
            self._keys_warned_of |= optional
            self._warn(
                f"The environment's compute_reward or compute_terminated looks for "
                f"{_entries(optional)}, and finds none in hindsight. If every step gives it, add "
                "it to agent.info_keys."
            )
        if not np.isfinite(answer.rewards).all():
            row = int(np.argmin(np.isfinite(answer.rewards)))
            raise BadValueError(
                f"The environment's compute_reward gave {answer.rewards[row]} for the achieved "
                f"goal {achieved[row]} and the desired goal {desired[row]}."
            )
        return answer.rewards, answer.terminated

    def check(self) -> None:
        """Try the functions before the first step, so that their faults show at once."""
        info = dict.fromkeys(self._pool.env_spec.info_keys, np.ones(1, np.float32))
        self(*self._first_goals(), info)

    def needed_info_keys(self) -> list[str]:
        """The entries of `info` that the functions cannot do without."""
        return sorted(self._ask(*self._first_goals(), {}).missing.needed)

    def _first_goals(self) -> tuple[Array, Array]:
        observations = self._pool.observations(np.zeros(1, int))
        stack = self._pool.env_spec.inputs[DESIRED_GOAL].stack
        achieved, desired = (
            np.split(observations[input_key(name)], stack, axis=-1)[-1]
            for name in (ACHIEVED_GOAL, DESIRED_GOAL)
        )
        return achieved, desired

    def _ask(self, achieved: Array, desired: Array, info: Arrays) -> "_GoalAnswer":
        goals = raw_frames(achieved, self._space), raw_frames(desired, self._space)
        answer: _GoalAnswer = self._pool.ask_any(functools.partial(_answer, *goals, info))
        return answer


def _goal_space(observations: Space, inputs: dict[str, Input]) -> Space:
    """The space of the goals, if they can be had back from the agent's inputs."""
    names = ACHIEVED_GOAL, DESIRED_GOAL
    if not isinstance(observations, spaces.Dict) or not set(names) <= set(observations.keys()):
        raise InputError(
            "agent.hindsight_goals needs a goal environment, whose observation is a Dict with "
            f"{ACHIEVED_GOAL!r} and {DESIRED_GOAL!r}, but this one's is {observations}. Set it to "
            "0, or remove any wrapper that flattens the Dict."
        )
    space = observations[DESIRED_GOAL]
    if not set(names) <= inputs.keys():
        raise InputError(
            f"agent.hindsight_goals needs each goal to be one array, but {DESIRED_GOAL!r} is "
            f"{space}. Join its parts in a wrapper, which also defines compute_reward."
        )
    part = inputs[DESIRED_GOAL]
    if inputs[ACHIEVED_GOAL] != part:
        raise InputError(
            f"agent.hindsight_goals puts achieved goals in the place of desired ones, but their "
            f"spaces differ: {observations[ACHIEVED_GOAL]} and {space}."
        )
    frame = (*part.shape[:-1], part.shape[-1] // part.stack)
    is_grid = isinstance(space, spaces.Box) and len(space.shape) > 1
    if is_grid and space.shape not in (frame, frame[:-1] if frame[-1] == 1 else None):
        raise InputError(
            f"agent.hindsight_goals needs goals as the environment gave them, but preprocessing "
            f"turns their shape {space.shape} into {frame}. Give them with channels last, and do "
            "not resize, crop or grey them."
        )
    return space


def _entries(keys: Iterable[str]) -> str:
    return " and ".join(f"info[{key!r}]" for key in sorted(keys))


# In the worker


@dataclass
class _MissingKeys:
    """The entries of `info` that were asked for in vain."""

    needed: set[str] = field(default_factory=set)
    """As in `info[key]`."""
    optional: set[str] = field(default_factory=set)
    """As in `info.get(key)`, or `key in info`."""


@dataclass
class _GoalAnswer:
    rewards: Array
    terminated: Array
    missing: _MissingKeys


class _StoredInfo(dict[str, float]):
    """A step's `info`, which takes note of the entries that it lacks."""

    def __init__(self, entries: dict[str, float], missing: _MissingKeys) -> None:
        super().__init__(entries)
        self._missing = missing

    def __missing__(self, key: str) -> float:
        self._missing.needed.add(key)
        return 1.0  # the answer is thrown away, but the function goes on and shows its other keys

    def __contains__(self, key: Any) -> bool:
        is_stored = super().__contains__(key)
        if not is_stored:
            self._missing.optional.add(key)
        return is_stored

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


def _answer(achieved: Array, desired: Array, info: Arrays, env: Env | None) -> _GoalAnswer:
    """Call the environment's functions. Neither gets the `is_success` of the real goal."""
    compute_reward = _find_compute_reward(env)
    assert env is not None
    info = {key: values for key, values in info.items() if key != IS_SUCCESS}
    missing = _MissingKeys()
    rewards = _call("compute_reward", compute_reward, achieved, desired, info, missing)
    if IS_SUCCESS in missing.needed | missing.optional:
        raise InputError(
            f"The environment's compute_reward reads info[{IS_SUCCESS!r}], which says nothing of "
            "a relabelled goal. Have it compare the two goals that it is given."
        )
    terminated = np.zeros(len(achieved))
    if env.has_wrapper_attr("compute_terminated"):
        function = env.get_wrapper_attr("compute_terminated")
        info[IS_SUCCESS] = np.zeros(len(achieved))
        try:
            terminated = _call("compute_terminated", function, achieved, desired, info, missing)
        except EnvCallError as error:
            if not isinstance(error.__cause__, NotImplementedError):  # a base class's placeholder
                raise
    return _GoalAnswer(rewards, terminated != 0, missing)


def _find_compute_reward(env: Env | None) -> Callable[..., Any]:
    """That of the outermost wrapper that has one."""
    if env is None or not env.has_wrapper_attr("compute_reward"):
        raise InputError(
            "agent.hindsight_goals needs the environment's method compute_reward(achieved_goal, "
            "desired_goal, info), but neither it nor a wrapper around it has one."
        )
    layer = env
    while isinstance(layer, gymnasium.Wrapper) and not hasattr(layer, "compute_reward"):
        if isinstance(layer, gymnasium.RewardWrapper):
            raise InputError(
                f"The wrapper {type(layer).__name__} changes the rewards, but not those of "
                "compute_reward, which agent.hindsight_goals uses. Give it a compute_reward of "
                "its own, or use env.reward_scaling in its place."
            )
        layer = layer.env
    function: Callable[..., Any] = env.get_wrapper_attr("compute_reward")
    return function


def _call(
    name: str,
    function: Callable[..., Any],
    achieved: Array,
    desired: Array,
    info: Arrays,
    missing: _MissingKeys,
) -> Array:
    """[N] a function's results: from one call if it takes batches, and otherwise row by row."""
    infos = np.empty(len(achieved), object)  # a dict for each row, as Stable-Baselines3 gives
    if info:
        for row, values in enumerate(np.stack(list(info.values()), axis=1).tolist()):
            infos[row] = _StoredInfo(dict(zip(info, values, strict=True)), missing)
    else:
        infos.fill(_StoredInfo({}, missing))

    def one_by_one(rows: list[int] | slice) -> Array:
        arguments = zip(achieved[rows].copy(), desired[rows].copy(), infos[rows], strict=True)
        return _numbers(name, [function(*each) for each in arguments])

    try:
        ends = one_by_one([0, -1])
        together = _try_batch(function, achieved, desired, infos)
        if together is not None and np.allclose(together[[0, -1]], ends):
            return together
        return one_by_one(slice(None))
    except CoachError:
        raise
    except Exception as error:
        hint = ""
        if missing.needed:
            hint = f" It reads {_entries(missing.needed)}: agent.info_keys can store one number."
        raise EnvCallError(
            f"The environment failed in {name}.{hint}\n\n{format_traceback(error)}"
        ) from error


def _try_batch(
    function: Callable[..., Any], achieved: Array, desired: Array, infos: Array
) -> Array | None:
    """The function's [N] results for all rows at once; or None, if it gives no such thing."""
    count = len(achieved)
    while count in achieved.shape[1:]:  # or a result along the wrong axis would look right
        count += 1
    rows = np.arange(count) % len(achieved)
    try:
        results = np.asarray(function(achieved[rows], desired[rows], infos[rows]), np.float64)
    except Exception:  # it was written for one row, and that call reports any real fault
        return None
    return results.ravel()[: len(achieved)] if results.size == count else None


def _numbers(name: str, results: list[Any]) -> Array:
    try:
        if results[0] is not None:
            return np.array(results, np.float64).reshape(len(results))
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"The environment's {name} gave {describe(results[0])} for one goal, and not one number."
    )
