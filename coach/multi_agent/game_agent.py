"""All the policies of a game, as the one agent that the training loop sees."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from coach.console.formats import counted
from coach.env_spec import Array, Arrays, Steps
from coach.errors import BadValueError
from coach.game_spec import GameSpec
from coach.multi_agent.plans import PolicyPlan
from coach.multi_agent.players import (
    FixedPlayer,
    RandomSeatPlayer,
    ScriptPlayer,
    SeatPlayer,
)
from coach.multi_agent.seats import PolicySeats
from coach.multi_agent.table import GameTable, Seating, TableActor
from coach.multi_agent.teams import training_player
from coach.multi_agent.usage import unread_policy_warnings
from coach.multi_agent.zero_sum import zero_sum_advice
from coach.parameters import Preset
from coach.preprocessing.actions import ActionCodec
from coach.state import Stateful
from coach.workers.seeds import derive_seed

if TYPE_CHECKING:
    from coach.agents import Agent
    from coach.networks.base import BaseNetwork


class JoinedNetworks:
    """The weights of several networks, one after another."""

    def __init__(self, networks: Sequence["BaseNetwork"]) -> None:
        self._networks = networks

    @property
    def saved_variables(self) -> list[Any]:
        return [variable for network in self._networks for variable in network.saved_variables]

    def get_weights(self) -> list[Array]:
        return [weight for network in self._networks for weight in network.get_weights()]

    def set_weights(self, weights: list[Array]) -> None:
        start = 0
        for network in self._networks:
            stop = start + len(network.saved_variables)
            network.set_weights(weights[start:stop])
            start = stop


@dataclass(frozen=True)
class GamePolicies:
    """A game's policies, once they are built."""

    plans: Sequence[PolicyPlan]
    agents: Mapping[str, "Agent"]
    """By name, those that have a network, each with its weights loaded."""
    saved_scales: Mapping[str, float | None]
    """The `return_scale` that came with the weights of those that do not learn."""


class GameAgent(Stateful):
    """A `Trainee` that owns one ordinary `Agent` for each policy with a network.

    The schedules of those agents count the game's steps. Their rollouts, batches and replays count
    their own transitions.

    Args:
        envs: the number of games in training.
    """

    checkpoint_fields = {"steps": "steps", "table": "table"}

    def __init__(
        self, preset: Preset, spec: GameSpec, policies: GamePolicies, envs: int, seed: int
    ) -> None:
        self.preset = preset
        self.spec = spec
        self.plans = policies.plans
        self.agents = policies.agents
        self.envs = envs
        self._saved_scales = policies.saved_scales
        self.steps = 0
        self.learners = {plan.name: self.agents[plan.name] for plan in self.plans if plan.learns}
        self.network = JoinedNetworks([agent.network for agent in self.agents.values()])
        self._waiting = set(self.learners)
        """The policies that have not learned in this process yet."""
        self._has_noticed_zero_sum = False
        self.table = self.make_table(envs, seed, training=True)

    # Playing

    def make_table(self, games: int, seed: int, *, training: bool) -> GameTable:
        """The players and the seating of training, or of an evaluation."""
        players = {
            plan.name: self.make_player(plan, games, derive_seed(seed, index), training=training)
            for index, plan in enumerate(self.plans)
        }
        seating = Seating(list(players.values()), games, self.spec.num_seats)
        return GameTable(self.spec, players, seating)

    def make_player(self, plan: PolicyPlan, games: int, seed: int, *, training: bool) -> SeatPlayer:
        seats = PolicySeats(self.spec, plan.seats, plan.interfaces)
        if plan.learns and training:
            return training_player(self.spec, plan, self.agents[plan.name])
        if plan.preset:
            return FixedPlayer(seats, self.agents[plan.name].make_actor(games * len(seats), seed))
        if plan.script:
            codec = ActionCodec(plan.interfaces[0].action_space)
            return ScriptPlayer(seats, plan.script, codec, seed)
        return RandomSeatPlayer(seats, seed)

    def make_actor(self, envs: int, seed: int) -> TableActor:
        return TableActor(self.make_table(envs, seed, training=False))

    def may_skip_slow_workers(self) -> bool:
        """Without equal shares, a rollout would favour fast workers unless the preset asks."""
        return all(
            agent.memory.allows_async_training and agent.may_skip_slow_workers()
            for agent in self.learners.values()
        )

    def acting_envs(self, idle: Array) -> Array:
        return idle

    def act(self, envs: Array, observations: Arrays) -> Array:
        return self.table.act(envs, observations)

    def observe(self, steps: Steps) -> None:
        self.table.observe(steps)
        before = self.steps
        self.steps += len(steps.envs)
        for agent in self.learners.values():
            agent.steps = self.steps
            if before < agent.memory.heatup_steps:
                agent.memory.count_heatup(self.steps)

    def cut_episodes(self, envs: Array, observations: Arrays | None) -> None:
        self.table.cut_episodes(envs)

    # Learning

    def learn_if_due(self) -> dict[str, float] | None:
        """Let each policy learn. Its metrics have its name in front, as in `hunter/loss`."""
        metrics = None
        for name, agent in self.learners.items():
            try:
                own = agent.learn_if_due()
            except BadValueError as error:
                raise BadValueError(f"For the policy {name!r}: {error}") from error
            if own is not None:
                self._waiting.discard(name)
                metrics = (metrics or {}) | {f"{name}/{key}": value for key, value in own.items()}
        return metrics

    def learning_in_background(self) -> AbstractContextManager[None]:
        return nullcontext()

    @property
    def num_updates(self) -> int:
        return sum(agent.num_updates for agent in self.learners.values())

    @property
    def seconds_compiling(self) -> float:
        return sum(agent.seconds_compiling for agent in self.learners.values())

    # Reporting

    def pass_on_messages(self, say: Callable[[str], None], warn: Callable[[str], None]) -> None:
        for name, agent in self.learners.items():
            agent.pass_on_messages(_with_name(name, say), _with_name(name, warn))
        if self.table.sums.is_zero_sum and not self._has_noticed_zero_sum:
            self._has_noticed_zero_sum = True
            if advice := zero_sum_advice(self.preset, self.plans):
                say(advice)

    def unread_field_warnings(self, *, has_ended: bool) -> list[str] | None:
        if self._waiting and not has_ended:
            return None
        return list(unread_policy_warnings(self.preset, self.plans))

    def describe_networks(self) -> str:
        described = []
        for plan in self.plans:
            how = "a script" if plan.script else "random play"
            if plan.source:
                how = "fixed weights"
            elif plan.learns:
                how = self.agents[plan.name].describe_networks()
            described.append(f"policy {plan.name!r} for {counted(len(plan.seats), 'seat')} ({how})")
        return ", ".join(described)

    def summary_entries(self, metrics: dict[str, float]) -> dict[str, Any]:
        """The totals over the policies that learn, and under `policies` each one's own."""
        policies: dict[str, dict[str, Any]] = {}
        for name, agent in self.learners.items():
            prefix = f"{name}/"
            own = {key[len(prefix) :]: x for key, x in metrics.items() if key.startswith(prefix)}
            policies[name] = agent.summary_entries(own) | {"updates": agent.num_updates}
        entries = list(policies.values())
        hashes = "".join(each["weights_sha256"] for each in entries)
        return {
            "parameters": sum(each["parameters"] for each in entries),
            "weights_sha256": hashlib.sha256(hashes.encode()).hexdigest(),
            "device": "GPU" if any(each["device"] == "GPU" for each in entries) else "CPU",
            "precision": entries[0]["precision"],
            "policies": policies,
        }

    # Checkpoints

    def checkpoint_entries(self) -> dict[str, Any]:
        """All weights, and for each policy which of them are its own: see `Checkpoint`."""
        weights: list[Array] = []
        policies = {}
        for name, agent in self.agents.items():
            own = agent.checkpoint_entries()
            own["return_scale"] = self._saved_scales.get(name, own["return_scale"])
            start = len(weights)
            weights += own.pop("weights")
            policies[name] = {"start": start, "stop": len(weights), **own}
        return {"weights": weights, "policies": policies}


def _with_name(name: str, tell: Callable[[str], None]) -> Callable[[str], None]:
    return lambda text: tell(f"For the policy {name!r}: {text}")
