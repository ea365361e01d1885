"""An agent's values and action distributions, in the environment's terms, for films and traces."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from gymnasium import spaces

from coach.env_spec import FORBIDDEN, Array, Arrays, EnvironmentSpec, input_key
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.spaces import Path, Space, leaves, pick

if TYPE_CHECKING:
    from coach.agents import Agent

MOST_INPUTS = 32


@dataclass
class Choice:
    """One discrete part of the action, over T steps."""

    name: str
    options: list[str]
    kind: Literal["probability", "value"]
    scores: Array
    """[T, options], and NaN where an option was masked or the agent gives no scores."""
    taken: Array
    """[T] indices."""


@dataclass
class Control:
    """One continuous part of the action, over T steps, in the environment's units."""

    name: str
    bounds: tuple[float, float] | None
    taken: Array
    spread: Array | None
    """[T, 2] where one std below and above the policy's mean lie."""


@dataclass
class PolicyOutputs:
    """What the agent's network gave, over T steps."""

    values: Array | None
    """[T] what the critic expects, or the best action's value. None if the agent has neither."""
    choices: list[Choice]
    controls: list[Control]
    rescaled: bool
    """Values are of clipped or standardised rewards, and so not in the units of the return."""
    inputs: dict[str, Array]
    """[T] each of the first numbers in the observation's vectors."""


class Readout:
    """Turns an agent's decisions into `PolicyOutputs`."""

    def __init__(self, agent: "Agent", space: Space, action_names: Sequence[str] = ()) -> None:
        self._agent, self._env_spec, self._codec = agent, agent.env_spec, ActionCodec(space)
        fields = vars(agent.preset.env) | vars(agent.preset.agent)  # these reads are not recorded
        clips = (fields["reward_clipping_min"], fields["reward_clipping_max"]) != (None, None)
        self._rescaled = clips or fields["standardize_rewards"]
        parts = list(leaves(space, "action"))
        self._boxes = [(path, leaf) for path, leaf in parts if isinstance(leaf, spaces.Box)]
        discrete = [(path, leaf) for path, leaf in parts if not isinstance(leaf, spaces.Box)]
        starts = [
            int(start)
            for _, leaf in discrete
            for start in np.broadcast_to(getattr(leaf, "start", 0), leaf.shape or ()).flat
        ]
        self._choices = {
            name: [str(start + option) for option in range(size)]
            for name, start, size in zip(_names(discrete), starts, self._codec.choices, strict=True)
        }
        if self._codec.choices == (len(action_names),):
            self._choices = {name: list(action_names) for name in self._choices}
        self._control_names = list(_names(self._boxes))
        if not discrete and len(action_names) == len(self._control_names):
            self._control_names = list(action_names)

    def read(self, decisions: Arrays) -> PolicyOutputs:
        """Read T decisions: a row of what `Actor.act` returned for each step."""
        return PolicyOutputs(
            self._values(decisions),
            list(self._read_choices(decisions)),
            list(self._read_controls(decisions)),
            self._rescaled,
            self.inputs(decisions),
        )

    def _has_action_values(self, decisions: Arrays) -> bool:
        """Whether `'q'` has a value for each joint action. A user's agent may mean another."""
        return "q" in decisions and decisions["q"].shape[1:] == (math.prod(self._codec.choices),)

    def _values(self, decisions: Arrays) -> Array | None:
        values = self._agent.estimate_values(decisions)
        return None if values is None else values * self._agent.rewards.divisor

    def _read_choices(self, decisions: Arrays) -> Iterator[Choice]:
        sizes, actions = self._codec.choices, decisions["action"]
        ends = np.cumsum((0, *sizes))
        for column, (name, options) in enumerate(self._choices.items()):
            taken = actions[:, column].astype(int)
            if self._has_action_values(decisions):  # an option is worth its best whole action
                others = tuple(axis + 1 for axis in range(len(sizes)) if axis != column)
                values = _legal(decisions["q"].reshape(-1, *sizes).max(axis=others))
                yield Choice(name, options, "value", values * self._agent.rewards.divisor, taken)
            elif "policy" in decisions:
                logits = _legal(decisions["policy"][:, ends[column] : ends[column + 1]])
                odds = np.exp(logits - np.nanmax(logits, axis=1, keepdims=True))
                shares = odds / np.nansum(odds, axis=1, keepdims=True)
                yield Choice(name, options, "probability", shares, taken)
            else:
                unknown = np.full((len(taken), len(options)), np.nan)
                yield Choice(name, options, "value", unknown, taken)

    def _read_controls(self, decisions: Arrays) -> Iterator[Control]:
        if not self._boxes:
            return
        actions, count = decisions["action"], len(self._codec.bounded)
        taken, spread = self._in_own_units(actions), None
        gaussian = decisions.get("policy", actions[:, :0])[:, sum(self._codec.choices) :]
        if gaussian.shape[1] == 2 * count:
            means, stds = np.split(gaussian, 2, axis=1)
            rows = (np.hstack([actions[:, :-count], means + side * stds]) for side in (-1, 1))
            spread = np.stack(
                [self._in_own_units(self._agent.actor.transform(row)) for row in rows], -1
            )
        limits = [
            (float(low), float(high))
            for _, box in self._boxes
            for low, high in zip(box.low.flat, box.high.flat, strict=True)
        ]
        for index, name in enumerate(self._control_names):
            bounds = limits[index] if self._codec.bounded[index] else None
            yield Control(
                name, bounds, taken[:, index], None if spread is None else spread[:, index]
            )

    def _in_own_units(self, rows: Array) -> Array:
        return np.array(
            [
                np.concatenate([np.ravel(pick(action, path)) for path, _ in self._boxes])
                for action in self._codec.decode(rows)
            ],
            float,
        )

    def inputs(self, decisions: Arrays) -> dict[str, Array]:
        return input_columns(self._env_spec, decisions)


def input_columns(env_spec: EnvironmentSpec, observations: Arrays) -> dict[str, Array]:
    """[T] each of the first numbers in the vectors of T preprocessed observations."""
    columns: dict[str, Array] = {}
    for name, part in env_spec.inputs.items():
        if len(part.shape) == 1:
            newest = observations[input_key(name)][:, -(part.shape[0] // part.stack) :]
            for index in range(min(newest.shape[1], MOST_INPUTS - len(columns))):
                columns[f"{name}[{index}]"] = newest[:, index].astype(float)
    return columns


def _legal(scores: Array) -> Array:
    """With NaN for each masked option."""
    return np.where(scores > FORBIDDEN / 2, scores, np.nan)


def _names(parts: Sequence[tuple[Path, Space]]) -> Iterator[str]:
    for path, leaf in parts:
        name, size = ".".join(map(str, path)) or "action", int(np.prod(leaf.shape or ()))
        yield from [name] if size == 1 else (f"{name}[{index}]" for index in range(size))
