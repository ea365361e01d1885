"""The model-based estimate: the policy plays episodes in models that were fitted to the logs.

Fitted Q evaluation asks the policy only at logged states. Here it is asked wherever its own actions
take it, so a slow drift to failure shows.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from coach.env_spec import Array, Arrays, EnvironmentSpec, input_key
from coach.judging.dynamics import Dynamics, Transitions
from coach.judging.judgement import ReturnEstimate, jackknife
from coach.judging.logs import Logs
from coach.judging.regressor import one_thread

if TYPE_CHECKING:
    from coach.agents import Agent

MAX_COLUMNS = 128
"""Of an observation and an action together."""
MIN_STEPS = 1000
_MODELS = 5
_EPISODES_IN_EACH = 40
_MOST_UNEXPLAINED = 0.5
_MARGIN = 0.3
"""How far a state may go beyond the logged range, in standard deviations. It is held there."""
_LEAVING_CHANCE = 0.05
"""That a step which pushes against that limit leaves the logs for good."""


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
        self._worst_ending = logs.rewards[logs.terminates].min(initial=0)
        self._mean_reward = logs.rewards[~logs.terminates].sum() / len(logs.rewards)

        actions = self._action_columns(logs.actions)
        steps = Transitions(
            states[logs.rows], actions, states[logs.rows + 1], logs.rewards, logs.terminates
        )
        self._models: list[Dynamics] = []
        for group in range(_MODELS):
            left_out = logs.episode_of % _MODELS == group
            self._models.append(Dynamics(steps.select(~left_out), seed=group))
            if group == 0 and self._unexplained(steps.select(left_out)) > _MOST_UNEXPLAINED:
                self.obstacle = "most of what changes in a step is chance, or depends on the past"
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
        steps_after = np.cumsum(np.append(0, discount ** np.arange(1, horizon)))[::-1]
        for time in range(horizon):
            actions = self._action_columns(actor.act(envs, self._observations(states))["action"])
            states, rewards, ending, leaving = self._step(states, actions)
            # Leaving costs as much as the worst logged end, or the mean cost of each later step.
            after_leaving = min(self._worst_ending, self._mean_reward * steps_after[time])
            leaving *= (1 - ending) * (steps_after[time] > 0)
            returns += discount**time * alive * (rewards + leaving * after_leaving)
            alive *= 1 - ending - leaving
            if alive.max() < 1e-4:
                break
        return returns

    def _step(self, states: Array, actions: Array) -> list[Array]:
        """Next states, rewards, and the chances of terminating and of leaving the logs."""
        results = []
        blocks = np.split(states, _MODELS), np.split(actions, _MODELS)
        for model, its_states, its_actions in zip(self._models, *blocks, strict=True):
            predicted = model.next_states(its_states, its_actions)
            held = predicted.clip(self._lowest - self._margins, self._highest + self._margins)
            leaving = _LEAVING_CHANCE * (held != predicted)[:, ~self._is_flag].any(axis=1)
            is_set = held > (self._lowest + self._highest) / 2
            held = np.where(self._is_flag, np.where(is_set, self._highest, self._lowest), held)
            results.append((held, *model.outcomes(its_states, its_actions, held), leaving))
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]

    def _unexplained(self, steps: Transitions) -> float:
        """The first model's mean error over that of a constant, in the median continuous column."""
        predicted = self._models[0].next_states(steps.states, steps.actions)
        changes = steps.next_states - steps.states
        errors = np.abs(predicted - steps.next_states).mean(axis=0)
        spreads = np.abs(changes - changes.mean(axis=0)).mean(axis=0)
        varies = ~self._is_flag & (spreads > 1e-4 * self._margins)
        return float(np.median(errors[varies] / spreads[varies])) if varies.any() else 0.0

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
        return "they do not predict action masks"
    if any(
        part.dtype != "float32" or part.content != "numbers" or part.stack > 1 for part in inputs
    ):
        return "they do not predict pictures, grids or stacks of frames"
    columns = sum(math.prod(part.shape) for part in inputs)
    if columns + sum(env_spec.discrete_sizes) + len(env_spec.is_bounded) > MAX_COLUMNS:
        return f"an observation and an action have more than {MAX_COLUMNS} columns"
    if len(logs.lengths) < _MODELS or len(logs.rows) < MIN_STEPS:
        return f"they need {_MODELS} episodes and {MIN_STEPS:,} steps"
    return None
