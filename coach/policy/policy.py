"""A policy, for use outside Coach's loop."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from coach.env_spec import Array
from coach.errors import InputError
from coach.policy.actors import ActionMode, option_probabilities
from coach.policy.checks import split_observations, split_rows
from coach.policy.episodes import Episodes, RowWriter, Step
from coach.preprocessing.interface import Interface

if TYPE_CHECKING:
    from coach.agents import Agent


@dataclass
class _Caller:
    """The episodes of one thread, or of several that take turns."""

    single: Episodes
    """The episode that `act` plays."""
    batch: Episodes | None = None
    """The episodes that `act_batch` plays."""
    has_owner: bool = False
    """Whether a thread's `reset` made it."""


class Policy:
    """Maps raw observations to actions, values and probabilities. `load_policy` makes one.

    It stacks frames and carries an LSTM's state from one `act` to the next. A call that is refused
    changes neither. Any number of threads may call it.
    """

    def __init__(
        self,
        agent: "Agent",
        interface: Interface,
        *,
        seed: int = 0,
        per_thread: bool = True,
        value_factor: float | None = 1.0,
    ) -> None:
        # It reads the agent's current weights in each call, and changes nothing in the agent.
        self._agent = agent
        self._interface = interface
        self._writer = RowWriter(agent, interface)
        self._random = np.random.default_rng(seed)
        self._value_factor = value_factor
        """The `return_scale` at which the weights were saved, divided by the agent's; or None."""
        stacks_frames = any(part.stack > 1 for part in agent.env_spec.inputs.values())
        self._remembers = stacks_frames or bool(agent.network.state_size)
        self._lock = threading.Lock()
        self._per_thread = per_thread
        self._thread = threading.local()
        self._latest_caller = _Caller(self._new_episodes(1))

    def reset(self, rows: Any = None) -> None:
        """Start new episodes: forget the stacked frames and the recurrent state.

        A thread that calls it without `rows` gets episodes of its own. Any other thread goes on
        with those that were started last, and from then on threads take turns in those.

        Args:
            rows: only these rows of `act_batch`: an index, a list of them, or a flag for each row,
                such as `terminated | truncated`. By default all, and the episode of `act`.
        """
        with self._lock:
            if rows is not None:
                batch = self._find_caller().batch
                if batch is not None:
                    batch.reset(_row_indices(rows, batch.size))
                return
            if self._per_thread and not hasattr(self._thread, "caller"):
                self._thread.caller = _Caller(self._new_episodes(1), has_owner=True)
            caller = self._find_caller()
            self._latest_caller = caller
            caller.single.reset()
            caller.batch = None

    def act(
        self, observation: Any, action_mask: Any = None, *, deterministic: bool | None = None
    ) -> Any:
        """Choose the action for one observation.

        Args:
            observation: as the environment gives it, without a batch axis.
            action_mask: the legal actions, as in `info['action_mask']` or from `action_masks()`.
                By default those that the observation's own `action_mask` allows, or else all.
            deterministic: `True` takes the best action. `False` samples one, as the agent does at
                the end of its exploration schedule. By default it acts as evaluation does.

        Returns:
            A member of the environment's action space.
        """
        mode = ActionMode.from_flag(deterministic)
        with self._lock:
            return self._act(self._find_caller().single, [observation], [action_mask], mode)[0]

    def act_batch(
        self, observations: Any, action_masks: Any = None, *, deterministic: bool | None = None
    ) -> list[Any]:
        """Choose an action for each of several observations, in one pass of the network.

        Each row is an episode with its own frame stack and recurrent state.

        Args:
            observations: a list of them, or the array or dict of arrays that a vector env gives.
            action_masks: a mask or `None` for each row.
            deterministic: as in `act`.
        """
        mode = ActionMode.from_flag(deterministic)
        rows = split_observations(observations, self._interface.observation_space)
        masks = [None] * len(rows) if action_masks is None else split_rows(action_masks, "masks")
        if len(masks) != len(rows):
            raise InputError(f"act_batch got {len(rows)} observations, but {len(masks)} masks.")
        if not rows:
            return []
        with self._lock:
            return self._act(self._batch_of(len(rows)), rows, masks, mode)

    def value(self, observation: Any, action_mask: Any = None) -> float:
        """Estimate the discounted return from this observation on, in the environment's rewards.

        For an agent that values actions, it is the value of the best legal one. The episode does
        not move on, so with a frame stack or an LSTM, call it before `act` on that observation.

        Raises:
            InputError: if the agent has no critic, or learned from clipped rewards.
        """
        agent = self._agent
        scale = self._reward_units()
        with self._lock:
            step = self._decide(
                self._find_caller().single, [observation], [action_mask], ActionMode.GREEDY
            )
            values = agent.estimate_values(step.decision)
        if values is None:
            raise InputError(f"This {type(agent).__name__} has no critic, and so no values.")
        return float(values[0]) * scale

    def probabilities(self, observation: Any, action_mask: Any = None) -> Any:
        """Return the chance that `act(..., deterministic=False)` takes each action.

        The episode does not move on, as in `value`.

        Returns:
            For a `Discrete` space, an array with an entry for each action, which is 0 if it is
            masked. Where an action has several discrete choices, a list with an array for each.
        """
        sizes = self._agent.env_spec.discrete_sizes
        if not sizes:
            raise InputError(
                "Continuous actions have a density, and no probabilities. Sample them with "
                "act(..., deterministic=False)."
            )
        with self._lock:
            episodes = self._find_caller().single
            step = self._decide(episodes, [observation], [action_mask], ActionMode.GREEDY)
            choices = option_probabilities(episodes.actor(ActionMode.SAMPLED), step.decision)
        if len(choices) < len(sizes):  # the agent chooses among all their combinations
            joint = choices[0].reshape(sizes)
            axes = set(range(len(sizes)))
            choices = [joint.sum(axis=tuple(axes - {axis})) for axis in range(len(sizes))]
        return choices[0] if len(choices) == 1 else choices

    def _find_caller(self) -> _Caller:
        """The calling thread's own episodes, or else those that were started last.

        Once a thread has acted in another's episodes, no further thread gets its own.
        """
        own: _Caller | None = getattr(self._thread, "caller", None)
        if own is None and self._latest_caller.has_owner:
            self._per_thread = False  # one episode passes from thread to thread, as in a server
        return own or self._latest_caller

    def _new_episodes(self, size: int) -> Episodes:
        return Episodes(self._agent, self._writer, size, self._random)

    def _batch_of(self, size: int) -> Episodes:
        caller = self._find_caller()
        if caller.batch is not None and caller.batch.size == size:
            return caller.batch
        if caller.batch is not None and self._remembers and caller.batch.have_begun:
            raise InputError(
                f"act_batch got {size} observations, but remembers an episode for each of "
                f"{caller.batch.size} rows. Keep the rows in their places, or call reset() first."
            )
        caller.batch = self._new_episodes(size)
        return caller.batch

    def _act(
        self,
        episodes: Episodes,
        observations: Sequence[Any],
        masks: Sequence[Any],
        mode: ActionMode,
    ) -> list[Any]:
        step = self._decide(episodes, observations, masks, mode)
        episodes.advance(step)
        return list(self._writer.codec.decode(step.decision["action"]))

    def _decide(
        self,
        episodes: Episodes,
        observations: Sequence[Any],
        masks: Sequence[Any],
        mode: ActionMode,
    ) -> Step:
        step = episodes.decide(observations, masks, mode)
        if not np.isfinite(step.decision[self._agent.acts_by]).all():
            raise InputError(
                "The network's output is not finite: the observation is far larger than any that "
                "the policy was trained on, or its training diverged."
            )
        return step

    def _reward_units(self) -> float:
        """What one unit of the agent's `estimate_values` is in the environment's rewards."""
        agent = self._agent
        env = vars(agent.preset.env)
        if not agent.uses_rewards:
            raise InputError(
                f"{type(agent).__name__} does not learn from rewards, so has no values."
            )
        if (env["reward_clipping_min"], env["reward_clipping_max"]) != (None, None):
            raise InputError(
                "The agent learned from clipped rewards, so its values cannot be given in the "
                "environment's. Train with env.reward_clipping_min and _max set to None."
            )
        if self._value_factor is None:
            raise InputError(
                "This checkpoint does not say by what its values were scaled. Load the run's "
                "'latest' checkpoint."
            )
        return float(agent.rewards.divisor * agent.rewards.std * self._value_factor)


def _row_indices(rows: Any, size: int) -> Array:
    """The indices that an index, a list of indices or a flag for each row stands for."""
    given = np.atleast_1d(rows)
    if given.dtype == bool and given.shape == (size,):
        return np.flatnonzero(given)
    if not given.size:
        return np.zeros(0, int)
    if given.dtype.kind in "iu" and given.ndim == 1 and 0 <= given.min() <= given.max() < size:
        return given
    raise InputError(
        f"reset needs rows from 0 to {size - 1}, or a flag for each of the {size}, not {rows!r}."
    )
