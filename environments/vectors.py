"""A user's gymnasium `VectorEnv`, in any autoreset mode, as single environments or as a batch."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from gymnasium.wrappers.vector import DictInfoToList, NormalizeObservation, NormalizeReward

from coach.env_spec import MASK
from coach.errors import InputError
from coach.mask_method import batch_has_method, batch_masks
from coach.simulator import Env

from .instances import GivenInstance

Vector = VectorEnv[Any, Any, Any]

_MOST_SINGLES = 8
"""Without a batch, each environment costs a step of a whole `VectorEnv`."""
_REPLACEMENTS = {
    NormalizeObservation: "env.normalize_observation",
    NormalizeReward: "agent.standardize_rewards",
}


class VectorLevel:
    """Makes the environments of a level that is a `VectorEnv`.

    A plain `SyncVectorEnv` or `AsyncVectorEnv` is taken apart, since Coach's workers do its job.
    Any other steps as one batch where it can, and otherwise once for each single environment.

    Args:
        example: the level as the user made it. It is only looked at.
        make: returns a new one, of the given size if it has a choice.
        is_only_one: whether `make` can return only one at a time.
    """

    def __init__(
        self, example: Vector, make: Callable[[int], Any], *, is_only_one: bool = False
    ) -> None:
        _refuse_running_statistics(example)
        self.size = example.num_envs
        self._make = make
        self.can_batch = _can_restart_one(example)
        self.env_fns: Sequence[Callable[[], Any]] = ()
        """The constructors of its environments, if it can be taken apart."""
        if type(example) is SyncVectorEnv or type(example) is AsyncVectorEnv:
            self.env_fns = example.env_fns
        self.training_size = self.size
        """How many environments should train side by side."""
        if not self.can_batch:
            self.training_size = 1 if is_only_one else min(self.size, _MOST_SINGLES)

    def keep_changes(self, instance: Vector) -> None:
        """Copy the environments of an instance where possible: the user may have changed them."""
        if type(instance) is SyncVectorEnv:
            given = [GivenInstance(env) for env in instance.envs]
            if not any(each.why_no_copies for each in given):
                self.env_fns = [each.make for each in given]

    def make(self, index: int) -> Env:
        if self.env_fns:
            return _SubEnv(self.env_fns[index % self.size](), self.size)
        vector = self._make(1)
        return _SubEnv(_OneSlot(vector, index % vector.num_envs), self.training_size)

    def make_batch(self, count: int) -> Vector | None:
        if self.env_fns or not self.can_batch:
            return None
        vector: Vector = self._make(count)
        if vector.num_envs != count:
            vector.close()
            return None
        return vector if _mode(vector) is AutoresetMode.SAME_STEP else _ResetInSameStep(vector)


def _mode(vector: Vector) -> AutoresetMode:
    return AutoresetMode(vector.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))


def _can_restart_one(vector: Vector) -> bool:
    """Whether an ended episode's successor can be begun without stepping the other environments.

    In `NEXT_STEP` mode, only gymnasium's own classes are known to obey a `reset_mask`.
    """
    is_gymnasiums = isinstance(vector.unwrapped, SyncVectorEnv | AsyncVectorEnv)
    return is_gymnasiums or _mode(vector) is not AutoresetMode.NEXT_STEP


def _refuse_running_statistics(vector: Vector) -> None:
    while isinstance(vector, VectorWrapper):
        for wrapper, field in _REPLACEMENTS.items():
            if isinstance(vector, wrapper) and getattr(vector, "update_running_mean", True):
                raise InputError(
                    f"The VectorEnv's {wrapper.__name__} keeps statistics that evaluations and "
                    f"saved policies would lack. Remove it, and set {field} = True."
                )
        vector = vector.env


class _SubEnv(gymnasium.Wrapper[Any, Any, Any, Any]):
    """One environment of a `VectorEnv`. `vector_size` is how many should train side by side."""

    def __init__(self, env: Env, vector_size: int) -> None:
        super().__init__(env)
        self.vector_size = vector_size


class _ResetInSameStep(VectorWrapper[Any, Any, Any]):
    """Begins an environment's next episode in the step that ends its last, with a `reset_mask`."""

    def __init__(self, env: Vector) -> None:
        super().__init__(env)
        self._with_info_lists = DictInfoToList(env)
        self.metadata = {**env.metadata, "autoreset_mode": AutoresetMode.SAME_STEP}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        step = self._with_info_lists.step(actions)
        observations, rewards, terminated, truncated, infos = step
        done = np.logical_or(terminated, truncated)
        if done.any():
            # The reset may write into these arrays.
            observations, rewards, terminated, truncated, infos = copy.deepcopy(step)
            last = list(iterate(self.observation_space, observations))
            observations, first_infos = self._with_info_lists.reset(options={"reset_mask": done})
            for slot in np.flatnonzero(done).tolist():
                final = {"final_obs": last[slot], "final_info": infos[slot]}
                infos[slot] = first_infos[slot] | final
        batched: dict[str, Any] = {}
        for slot, info in enumerate(infos):
            batched = self._add_info(batched, info, slot)
        return observations, rewards, terminated, truncated, batched


class _OneSlot(gymnasium.Env[Any, Any]):
    """One slot of a `VectorEnv` as an environment. The other slots move too, unseen."""

    def __init__(self, vector: Vector, slot: int) -> None:
        self._masks_by_method = vector if batch_has_method(vector) else None
        if _mode(vector) is AutoresetMode.DISABLED:
            vector = _ResetInSameStep(vector)
        self._restarts_at_once = _mode(vector) is AutoresetMode.SAME_STEP
        self._vector = DictInfoToList(vector)
        self._slot = slot
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space
        self.metadata = vector.metadata
        self.render_mode = vector.render_mode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        observations, infos = self._vector.reset(seed=seed, options=options)
        self._keep_masks(observations, infos)
        return self._own(observations), infos[self._slot]

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        count = self._vector.num_envs
        empty: Any = create_empty_array(self.action_space, count)
        each = [self._legal(action, slot) for slot in range(count)]
        each[self._slot] = action
        actions = concatenate(self.action_space, each, empty)
        observations, rewards, terminations, truncations, infos = self._vector.step(actions)
        self._keep_masks(observations, infos)
        slot = self._slot
        observation, info = self._own(observations), infos[slot]
        terminated, truncated = bool(terminations[slot]), bool(truncations[slot])
        if self._restarts_at_once and (terminated or truncated):
            if "final_obs" not in info:
                raise InputError(
                    "The VectorEnv's autoreset_mode is SAME_STEP, but it ended an episode without "
                    "info['final_obs']. Return the last observation there."
                )
            observation, info = info["final_obs"], info | info.get("final_info", {})
        return observation, float(rewards[slot]), terminated, truncated, info

    def render(self) -> Any:
        frames = self._vector.render()
        return frames[self._slot] if frames else None

    def close(self) -> None:
        self._vector.close()

    def _keep_masks(self, observations: Any, infos: list[dict[str, Any]]) -> None:
        """Note each slot's mask, in whichever form it comes. A method's goes into the infos."""
        if self._masks_by_method is not None:
            for info, mask in zip(infos, batch_masks(self._masks_by_method), strict=True):
                info.setdefault(MASK, mask)
        self._masks = [info.get(MASK) for info in infos]
        if isinstance(observations, dict) and MASK in observations and MASK not in infos[0]:
            self._masks = list(observations[MASK])

    def _legal(self, action: Any, slot: int) -> Any:
        """An action for another slot: the same, or with a mask its first legal one."""
        mask, space = self._masks[slot], self.action_space
        if mask is None or not isinstance(space, gymnasium.spaces.Discrete):
            return action
        return space.start + np.argmax(mask)

    def _own(self, observations: Any) -> Any:
        return list(iterate(self._vector.observation_space, observations))[self._slot]
