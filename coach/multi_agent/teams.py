"""Giving the game's state to a policy that trains on it: with a central critic, or as a team."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from coach.env_spec import CENTRAL_STATE, Array, Arrays, EnvironmentSpec, Steps, input_key
from coach.errors import InputError
from coach.game_spec import (
    ACTING,
    COMPLETED,
    GAME_STATE,
    LEFT,
    REWARDS,
    TERMINATED,
    GameSpec,
    group_key,
)
from coach.multi_agent.plans import PolicyPlan, blaming_policy
from coach.multi_agent.players import LearningPlayer
from coach.multi_agent.seats import PolicySeats
from coach.parameters import VDN, Preset
from coach.preprocessing.game_interface import GameInterface

if TYPE_CHECKING:
    from coach.agents import Agent, VDNAgent


def training_player(spec: GameSpec, plan: PolicyPlan, agent: "Agent") -> LearningPlayer:
    """The player of a policy that learns. It sees the game's state only if its agent needs that."""
    if not agent.env_spec.central_state_size:
        return LearningPlayer(PolicySeats(spec, plan.seats, plan.interfaces), agent)
    agent.actor.forward = _without_central_state(agent.actor.forward)
    player_class = TeamPlayer if _is_team(plan) else LearningPlayer
    return player_class(CentralSeats(spec, plan), agent)


def _without_central_state(forward: Callable[[Arrays], Arrays]) -> Callable[[Arrays], Arrays]:
    """Decentralised acting: the state goes to the agent's memory, but not to its policy."""
    return lambda inputs: forward({key: x for key, x in inputs.items() if key != CENTRAL_STATE})


def with_central_state(
    env_spec: EnvironmentSpec, spec: GameSpec, plan: PolicyPlan
) -> EnvironmentSpec:
    """What the agent of a policy that learns knows of the whole game, if it needs to."""
    assert plan.preset
    if not plan.preset.agent._needs_state:
        return env_spec
    size = CentralSeats(spec, plan).state_size
    return dataclasses.replace(env_spec, team_size=len(plan.seats), central_state_size=size)


class CentralSeats(PolicySeats):
    """Seats whose inputs include the `CENTRAL_STATE`.

    That is the game's `state()`. Without one it is the latest observation of every seat, and a flag
    for each whose turn it is. For a critic, a one-hot of the seat follows.
    """

    def __init__(self, spec: GameSpec, plan: PolicyPlan) -> None:
        super().__init__(spec, plan.seats, plan.interfaces)
        parts = {
            group_key(input_key(name), index): len(group.seats) * math.prod(part.shape)
            for index, group in enumerate(spec.groups)
            for name, part in group.env_spec.inputs.items()
        }
        self._observation_keys = list(parts)
        self._names_seat = not _is_team(plan) and len(self) > 1
        self.state_size = spec.state_size or sum(parts.values()) + spec.num_seats
        if self._names_seat:
            self.state_size += len(self)

    def inputs(self, observations: Arrays, indices: Array, positions: Array) -> Arrays:
        if GAME_STATE in observations:
            states = observations[GAME_STATE][indices]
        else:
            states = self._joined(observations)[indices]
        if self._names_seat:
            one_hots = positions[:, np.newaxis] == np.arange(len(self))
            states = np.concatenate([states, one_hots], axis=1, dtype=np.float32)
        return super().inputs(observations, indices, positions) | {CENTRAL_STATE: states}

    def _joined(self, observations: Arrays) -> Array:
        # A truncated agent counts, since its value is that of an episode that goes on.
        has_turn = observations[ACTING] | (observations[LEFT] & ~observations[TERMINATED])
        parts = []
        for key in self._observation_keys:
            part = observations[key].reshape(len(has_turn), -1)
            parts.append(part / np.float32(255) if part.dtype == np.uint8 else part)
        return np.concatenate([*parts, has_turn], axis=1, dtype=np.float32)


class TeamPlayer(LearningPlayer):
    """A VDN or QMIX agent in training. It learns from the steps of its seats together."""

    def observe_games(self, steps: Steps, is_seated: Array) -> None:
        observations, seats = steps.observations, self.seats.seats
        is_seated = is_seated[:, seats]
        completed = observations[COMPLETED][:, seats] & is_seated
        acting = observations[ACTING][:, seats] & is_seated
        has_stepped = completed.sum(axis=1) > 0
        indices, positions = ((completed | acting) & has_stepped[:, np.newaxis]).nonzero()
        if not indices.size:
            return
        agent = cast("VDNAgent", self.agent)
        rows = self.seats.rows(steps.envs[indices], positions)
        agent.memory.complete_teams(
            rows,
            agent.actor.inputs(rows, self.seats.inputs(observations, indices, positions)),
            acts=acting[indices, positions],
            terminated=observations[TERMINATED][indices, seats[positions]],
            rewards=(observations[REWARDS][:, seats] * is_seated).sum(axis=1)[has_stepped],
        )

    def observe(self, steps: Steps) -> None:
        if np.count_nonzero(steps.done):
            self.agent.actor.start_episodes(steps.envs[steps.done])


def require_teams(plans: Sequence[PolicyPlan], game: GameInterface, preset: Preset) -> None:
    """Refuse a game in which VDN or QMIX would not train a team."""
    teams = [plan for plan in plans if _is_team(plan)]
    alternative = "Use ClippedPPO with agent.central_critic, or DQN."
    if teams and game.is_turn_based:
        raise InputError(
            "VDN and QMIX value actions that a team takes at once, and this game is turn-based. "
            f"Give its parallel form, if it has one. Otherwise: {alternative}"
        )
    if len(teams) > 1 and any(plan.name not in preset.policies for plan in teams):
        names = ", ".join(repr(plan.name) for plan in teams)
        raise InputError(
            f"A team of VDN or QMIX shares one network, so its spaces must be equal, and this game "
            f"has the policies {names}. {alternative} If each is a team of its own, give each an "
            "entry in `policies`."
        )
    for plan in teams:
        if len(plan.seats) == 1:
            with blaming_policy(plan.name):
                raise InputError(f"It has one agent, and VDN and QMIX need a team. {alternative}")


def _is_team(plan: PolicyPlan) -> bool:
    return plan.learns and plan.preset is not None and isinstance(plan.preset.agent, VDN)
