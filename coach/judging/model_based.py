"""The model-based estimate: the policy plays episodes in models that were fitted to the logs.

Fitted Q evaluation asks the policy only at logged states. Here it is asked wherever its own actions
take it, so a slow drift to failure shows.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from coach.env_spec import Array, Arrays, EnvironmentSpec, input_key
from coach.judging.dynamics import Dynamics, Examples
from coach.judging.judgement import ReturnEstimate, jackknife
from coach.judging.logs import Logs
from coach.judging.regressor import one_thread

if TYPE_CHECKING:
    from coach.agents import Agent

MAX_COLUMNS = 128
"""The most numbers that an observation and an action may have together."""
MIN_STEPS = 1000
_MODELS = 5
_EPISODES_IN_EACH = 40
_MOST_UNEXPLAINED = 0.5
_MARGIN = 0.3
"""How far a state may go beyond the logged range, in standard deviations. It is held there."""
_LEAVING_CHANCE = 0.05
"""The chance that a step which pushes against that limit leaves the logs for good."""


class _Prediction(NamedTuple):
    next_states: Array
    rewards: Array
    termination: Array
    """The chance of termination."""
    leaving: Array
    """The chance of leaving the logs, if the episode goes on."""


class ModelBased:
    """Five models, each fitted without a fifth of the episodes."""

    obstacle: str | None
    """Why these logs give no estimate, or None."""

    @one_thread()
    def __init__(self, logs: Logs, env_spec: EnvironmentSpec) -> None:
        self._env_spec = env_spec
        self.obstacle = _obstacle(logs, env_spec)
        if self.obstacle:
            return
        observations = logs.observations(np.arange(logs.observation_count))
        parts = [observations[input_key(name)] for name in env_spec.inputs]
        states = np.hstack([part.reshape(len(part), -1) for part in parts]).astype(np.float64)
        self._lowest, self._highest = states.min(axis=0), states.max(axis=0)
        self._is_flag = ((states == self._lowest) | (states == self._highest)).all(axis=0)
        """[D] the columns with at most two values, such as those of a one-hot part."""
        if self._is_flag.all():
            self.obstacle = "the observations are discrete"
            return
        self._margins = _MARGIN * states.std(axis=0)
        self._starts = states[_first_rows_of_each_model(logs)]
        self._terminal_penalty = logs.rewards[logs.is_terminal_step].min(initial=0)
        """The lowest reward of a terminal step, and at most 0."""
        self._mean_reward = logs.rewards[~logs.is_terminal_step].sum() / len(logs.rewards)

        actions = self._action_columns(logs.actions)
        steps = Examples(
            states[logs.rows], actions, states[logs.rows + 1], logs.rewards, logs.is_terminal_step
        )
        self._models: list[Dynamics] = []
        for group in range(_MODELS):
            left_out = logs.episode_of % _MODELS == group
            self._models.append(Dynamics(steps.select(~left_out), seed=group))
            if group == 0 and self._unexplained(steps.select(left_out)) > _MOST_UNEXPLAINED:
                self.obstacle = "a part of the observation changes by chance, or in a hidden way"
                return

    @one_thread()
    def estimate(self, agent: "Agent", horizon: int, discount: float) -> ReturnEstimate:
        """The return of the agent's evaluation policy, from logged first states."""
        returns = self._play(agent, horizon, discount).reshape(_MODELS, -1).mean(axis=1)
        return jackknife(float(returns.mean()), returns.tolist())

    def _play(self, agent: "Agent", horizon: int, discount: float) -> Array:
        """[B] returns. No episode stops: its later rewards count by its chance to be alive."""
        states = self._starts
        envs = np.arange(len(states))
        actor = agent.make_actor(len(states), seed=0)
        alive, returns = np.ones(len(states)), np.zeros(len(states))
        for time in range(horizon):
            actions = self._action_columns(actor.act(envs, self._observations(states))["action"])
            step = self._step(states, actions)
            leaving = (1 - step.termination) * step.leaving
            rewards = step.rewards + leaving * self._after_leaving(horizon - time - 1, discount)
            returns += discount**time * alive * rewards
            alive *= 1 - step.termination - leaving
            states = step.next_states
            if alive.max() < 1e-4:
                break
        return returns

    def _after_leaving(self, steps_left: int, discount: float) -> float:
        """The return after leaving the logs: the terminal penalty, or mean rewards if lower."""
        if not steps_left:
            return 0.0
        discounted_steps = float(steps_left)
        if discount < 1:
            discounted_steps = discount * (1 - discount**steps_left) / (1 - discount)
        return float(min(discount * self._terminal_penalty, self._mean_reward * discounted_steps))

    def _step(self, states: Array, actions: Array) -> _Prediction:
        """One step of all episodes, each in its own model."""
        steps = []
        blocks = np.split(states, _MODELS), np.split(actions, _MODELS)
        for model, its_states, its_actions in zip(self._models, *blocks, strict=True):
            predicted = self._next_states(model, its_states, its_actions)
            held = predicted.clip(self._lowest - self._margins, self._highest + self._margins)
            leaving = _LEAVING_CHANCE * (held != predicted).any(axis=1)
            steps.append(_Prediction(held, *model.outcomes(its_states, its_actions, held), leaving))
        return _Prediction(*(np.concatenate(parts) for parts in zip(*steps, strict=True)))

    def _next_states(self, model: Dynamics, states: Array, actions: Array) -> Array:
        """The model's prediction, with each flag rounded to one of its two values."""
        predicted = model.next_states(states, actions)
        is_set = predicted > (self._lowest + self._highest) / 2
        return np.where(self._is_flag, np.where(is_set, self._highest, self._lowest), predicted)

    def _unexplained(self, steps: Examples) -> float:
        """The first model's mean error over that of a constant change, in the worst column."""
        predicted = self._next_states(self._models[0], steps.states, steps.actions)
        changes = steps.next_states - steps.states
        errors = np.abs(predicted - steps.next_states).mean(axis=0)
        spreads = np.abs(changes - np.median(changes, axis=0)).mean(axis=0)
        varies = spreads > 1e-4 * self._margins  # more than by rounding, as a clock's steps do
        return float((errors[varies] / spreads[varies]).max(initial=0))

    def _observations(self, states: Array) -> Arrays:
        observations = self._env_spec.blank_observations(len(states))
        start = 0
        for name, part in self._env_spec.inputs.items():
            end = start + math.prod(part.shape)
            observations[input_key(name)][...] = states[:, start:end].reshape(-1, *part.shape)
            start = end
        return observations

    def _action_columns(self, actions: Array) -> Array:
        """Each discrete part one-hot, and then the values, within their bounds."""
        sizes = self._env_spec.discrete_sizes
        options = [np.eye(size)[actions[:, part].astype(int)] for part, size in enumerate(sizes)]
        values = actions[:, len(sizes) :]
        bounded = np.where(self._env_spec.is_bounded, values.clip(-1, 1), values)
        return np.hstack([*options, bounded])


def _first_rows_of_each_model(logs: Logs) -> Array:
    """Each model starts where the episodes that it is fitted to did, as the jackknife needs."""
    groups = np.arange(len(logs.lengths)) % _MODELS
    rows = [logs.first_rows[groups != group] for group in range(_MODELS)]
    return np.concatenate([np.resize(each, _EPISODES_IN_EACH) for each in rows])


def _obstacle(logs: Logs, env_spec: EnvironmentSpec) -> str | None:
    inputs = env_spec.inputs.values()
    if logs.has_masks:
        return "its models do not predict action masks"
    if any(
        part.dtype != "float32" or part.content != "numbers" or part.stack > 1 for part in inputs
    ):
        return "its models do not predict pictures, grids or stacks of frames"
    columns = sum(math.prod(part.shape) for part in inputs)
    if columns + sum(env_spec.discrete_sizes) + len(env_spec.is_bounded) > MAX_COLUMNS:
        return f"an observation and an action have more than {MAX_COLUMNS} columns"
    if len(logs.lengths) < _MODELS or len(logs.rows) < MIN_STEPS:
        return f"it needs {_MODELS} episodes and {MIN_STEPS:,} steps. Hold out or read more"
    return None
