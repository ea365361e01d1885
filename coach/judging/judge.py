"""Estimating an agent's return from logged episodes."""

import dataclasses
import functools
import numbers
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from coach.console.formats import counted
from coach.env_spec import Array, Demonstration, EnvironmentSpec
from coach.errors import InputError, require_whole
from coach.judging import importance
from coach.judging.choices import MAX_LISTED_ACTIONS, Choices, policy_choices
from coach.judging.coordinates import action_scales, state_coordinates
from coach.judging.fitted_q import FittedQ, LoggedSteps
from coach.judging.judgement import Judgement, ReturnEstimate, jackknife
from coach.judging.logs import Logs
from coach.judging.model_based import ModelBased

if TYPE_CHECKING:
    from coach.agents import Agent

MAX_STEPS = 20_000
MAX_HORIZON = 100_000
_GROUPS = 10
_FEW_EPISODES = 10
_MUCH_UNSUPPORTED = 0.1
_MUCH_BEYOND = 0.1
_MUCH_DISAGREEMENT = 0.2


class Judge:
    """Reads some episodes once, and then judges any number of agents by them.

    It is deterministic, and changes nothing in an agent.

    Args:
        episodes: a dataset, as the agents see it.
        env_spec: the agents'.
        chosen: the indices of the episodes to use. By default all.
        horizon: the most steps that a return counts. By default those of the longest episode read.
        discount: of the returns.
        max_steps: of more steps than these, a fixed random sample of the episodes is read.

    Raises:
        InputError: if there is no episode, or an argument is out of range.
    """

    def __init__(
        self,
        episodes: Sequence[Demonstration],
        env_spec: EnvironmentSpec,
        chosen: Sequence[int] | Array | None = None,
        *,
        horizon: int | None = None,
        discount: float = 1.0,
        max_steps: int = MAX_STEPS,
    ) -> None:
        check_options(horizon, discount, max_steps)
        indices = np.arange(len(episodes)) if chosen is None else np.asarray(chosen, int)
        if not len(indices):
            raise InputError("There is no episode to judge the policy by.")
        logs = Logs(episodes, indices, env_spec, max_steps)
        self._logs = logs
        self._offered = len(indices)
        self._env_spec = env_spec
        self.horizon = int(horizon or min(logs.lengths.max(), MAX_HORIZON))
        self.discount = float(discount)
        self._is_horizon_a_guess = horizon is None and bool(logs.terminated.all())
        self._columns = min(self.horizon, int(logs.lengths.max()) + 1)
        """The steps of the padded arrays. One past the longest episode shows whether it was cut."""
        self._rewards = logs.padded(logs.rewards, self._columns)
        self._states = state_coordinates(logs.state_parts())
        self._action_scales = action_scales(logs.actions, len(env_spec.discrete_sizes))
        self._steps = LoggedSteps(
            logs.rows,
            logs.actions * self._action_scales,
            logs.rewards,
            logs.rows + 1,
            logs.is_terminal_step,
        )
        self._everything = np.ones(len(logs.lengths), bool)
        groups = np.arange(len(logs.lengths)) % _GROUPS
        self._samples = [groups != group for group in np.unique(groups) if groups.any()]
        """For each group of episodes, the flags of all the others. One episode has no groups."""

    @property
    def logged_return(self) -> float | None:
        """The mean return of the logs themselves, or None if they end before the horizon."""
        return self._weighted_return(np.ones_like(self._rewards), self._everything)

    def start_values(self, agent: "Agent") -> list[float]:
        """The return of the agent's evaluation policy from each episode's first state."""
        choices = policy_choices(agent, self._logs)
        fitted = self._fit(self._states_with(choices), choices, self._everything)
        values: list[float] = fitted.values(self._logs.first_rows, self.horizon).tolist()
        return values

    def estimate(self, agent: "Agent") -> float:
        """The mean of `start_values`: fitted Q evaluation alone, a tenth of a report's work."""
        return float(np.mean(self.start_values(agent)))

    def report(self, agent: "Agent") -> Judgement:
        """All the estimates for the agent's evaluation policy, with intervals and warnings."""
        judgement = self.report_on(policy_choices(agent, self._logs))
        if obstacle := self.models.obstacle:
            note = f"There is no model-based estimate: {obstacle}."
            return dataclasses.replace(judgement, notes=(*judgement.notes, note))
        estimate = self.models.estimate(agent, self.horizon, self.discount)
        warnings = judgement.warnings
        if _disagree(estimate, judgement.fitted_q):
            warnings += (
                "Fitted Q evaluation and the model-based estimate disagree, so at least one is far "
                "off. Only a trial can tell which.",
            )
        return dataclasses.replace(judgement, model_based=estimate, warnings=warnings)

    @functools.cached_property
    def models(self) -> ModelBased:
        """Models of the logged system. They take seconds to fit, and then serve every agent."""
        return ModelBased(self._logs, self._env_spec)

    def report_on(self, choices: Choices) -> Judgement:
        """All estimates except `model_based`, from a policy's actions at the logged states."""
        logs = self._logs
        obstacle = self._obstacle_to_weighting(choices)
        states = self._states_with(choices)
        fitted = self._fit(states, choices, self._everything)
        value = float(fitted.values(logs.first_rows, self.horizon).mean())
        unsupported = fitted.unsupported_share(logs.first_rows, self.horizon)

        # Each group's model values come from a fit without it. A fit reproduces its own steps, and
        # would leave the doubly robust estimate no errors to correct.
        model = np.zeros((3, len(logs.rows)))
        partial_values = []
        for kept in self._samples:
            fitted = self._fit(states, choices, kept)
            partial_values.append(float(fitted.values(logs.first_rows[kept], self.horizon).mean()))
            if obstacle is None:
                due = ~kept[logs.episode_of] & (logs.times < self.horizon)
                to_go = self.horizon - logs.times[due]
                model[:, due] = fitted.along(self._steps.select(due), to_go)

        ones = np.ones_like(self._rewards)
        weighted, robust, sample_size = None, None, None
        if obstacle is None:
            weighted, robust, sample_size = self._by_importance(choices, model)
        warnings = _warnings(len(logs.lengths), unsupported, sample_size)
        if self._is_beyond_the_logs(value):
            warnings.append(
                "Fitted Q evaluation expects more than any logged episode earned. Its small errors "
                "add up over a long horizon, so distrust it until a trial confirms it."
            )
        return Judgement(
            fitted_q=jackknife(value, partial_values),
            model_based=None,
            importance_sampling=weighted,
            doubly_robust=robust,
            logged=self._with_interval(lambda kept: self._weighted_return(ones, kept)),
            effective_sample_size=sample_size,
            unsupported_share=unsupported,
            episodes=len(logs.lengths),
            steps=len(logs.rows),
            horizon=self.horizon,
            discount=self.discount,
            warnings=tuple(warnings),
            notes=tuple(self._notes(obstacle)),
        )

    def _is_beyond_the_logs(self, value: float) -> bool:
        """Whether an estimate exceeds the best logged return by a tenth of the returns' range."""
        if self.logged_return is None:
            return False
        returns = self._rewards @ self.discount ** np.arange(self._columns)
        margin = _MUCH_BEYOND * np.ptp(returns) + 1e-6 * np.abs(returns).max()  # and rounding
        return bool(value > returns.max() + margin)

    def _states_with(self, choices: Choices) -> Array:
        """What a recurrent policy earns from a state also depends on what it remembers."""
        if not choices.memories.size:
            return self._states
        return state_coordinates([*self._logs.state_parts(), choices.memories])

    def _fit(self, states: Array, choices: Choices, kept: Array) -> FittedQ:
        steps = self._steps.select(kept[self._logs.episode_of])
        actions = choices.actions * self._action_scales
        return FittedQ(states, steps, actions, choices.probabilities, self.discount)

    def _weights(self, ratios: Array, kept: Array) -> Array:
        lengths, terminated = self._logs.lengths[kept], self._logs.terminated[kept]
        censoring = importance.censoring_weights(lengths, terminated, self._columns)
        return importance.importance_weights(ratios[kept], censoring)

    def _weighted_return(self, ratios: Array, kept: Array) -> float | None:
        weights = self._weights(ratios, kept)
        if not weights[:, -1].any():
            return None
        return importance.weighted_return(weights, self._rewards[kept], self.discount)

    def _by_importance(
        self, choices: Choices, model: Array
    ) -> tuple[ReturnEstimate | None, ReturnEstimate | None, float]:
        """Weighted importance sampling, the doubly robust estimate, and their sample size."""
        logs = self._logs
        assert logs.probabilities is not None
        ratios = choices.probability_of(logs.rows, logs.actions) / logs.probabilities
        ratios = logs.padded(ratios, self._columns, fill=1.0)
        q, values, next_values = (logs.padded(each, self._columns) for each in model)

        def robust(kept: Array) -> float:
            weights, rewards = self._weights(ratios, kept), self._rewards[kept]
            return importance.doubly_robust(
                weights, rewards, q[kept], values[kept], next_values[kept], self.discount
            )

        weights = self._weights(ratios, self._everything)
        return (
            self._with_interval(lambda kept: self._weighted_return(ratios, kept)),
            self._with_interval(robust) if self._samples else None,
            min(importance.effective_sample_size(column) for column in weights.T),
        )

    def _with_interval(self, estimate: Callable[[Array], float | None]) -> ReturnEstimate | None:
        value = estimate(self._everything)
        if value is None:
            return None
        return jackknife(value, [estimate(kept) for kept in self._samples])

    def _obstacle_to_weighting(self, choices: Choices) -> str | None:
        """Why there can be no importance sampling, or None."""
        if self._env_spec.is_bounded:
            return "a policy almost never repeats a logged continuous action exactly"
        if self._logs.probabilities is None:
            return "the logs do not hold the behaviour's probabilities"
        if not choices.is_exact:
            return (
                "this evaluation policy's probabilities are unknown. It must be greedy, or be "
                f"Categorical, EGreedy or Boltzmann over at most {MAX_LISTED_ACTIONS} actions"
            )
        if self.logged_return is None:
            return "the logs end before the horizon"
        return None

    def _notes(self, obstacle: str | None) -> list[str]:
        notes = []
        if self._logs.is_partial:
            notes.append(
                f"Only a part of the {counted(self._offered, 'episode')} was read, to bound time "
                "and memory. `coach judge --max-steps` raises the limit."
            )
        if self._is_horizon_a_guess:
            notes.append(
                "No logged episode reached a time limit, so the horizon is the longest one. If the "
                "policy could go on for longer, give --horizon."
            )
        if self.logged_return is None:
            notes.append(
                "The logged episodes were cut before the horizon: their return is unknown."
            )
        if obstacle:
            notes.append(f"There is no importance sampling: {obstacle}.")
        return notes


def check_options(horizon: object, discount: object, max_steps: object) -> None:
    """Raise `InputError` unless these arguments of `Judge` are in range."""
    if horizon is not None:
        require_whole("horizon", horizon, 1, MAX_HORIZON)
    if not (isinstance(discount, numbers.Real) and 0 <= float(discount) <= 1):
        raise InputError(f"The discount must be a number from 0 to 1, not {discount!r}.")
    require_whole("max_steps", max_steps, 1)


def _disagree(first: ReturnEstimate, second: ReturnEstimate) -> bool:
    """Whether they differ by a fifth of the larger, and their intervals do not overlap."""
    gap = abs(first.value - second.value)
    margins = sum(each.high - each.value for each in (first, second) if each.high is not None)
    return gap > max(margins, _MUCH_DISAGREEMENT * max(abs(first.value), abs(second.value)))


def _warnings(episodes: int, unsupported: float, sample_size: float | None) -> list[str]:
    warnings = []
    if episodes < _FEW_EPISODES:
        warnings.append(
            f"The estimates rest on only {counted(episodes, 'episode')}. Log more, or hold more "
            "out with agent.held_out_share."
        )
    if unsupported > _MUCH_UNSUPPORTED:
        warnings.append(
            f"The policy leaves the data: {unsupported:.0%} of its steps resemble no logged step. "
            "They were given a low reward, so the estimates may be far off, whatever the intervals "
            "say."
        )
    if sample_size == 0:
        warnings.append(
            "The policy would have taken none of the logged episodes to its end. So importance "
            "sampling has no estimate, and the doubly robust one corrects only the first steps."
        )
    elif sample_size is not None and sample_size < min(_FEW_EPISODES, episodes / 2):
        warnings.append(
            f"The importance weights are worth only {sample_size:.1f} of the {episodes:,} "
            "episodes. Do not trust importance sampling, the doubly robust estimate or their "
            "intervals."
        )
    return warnings
