"""Playing with earlier weights of an agent that is still learning."""

from typing import TYPE_CHECKING

import numpy as np

from coach.env_spec import Array, Arrays, Steps, select
from coach.multi_agent.players import SeatPlayer
from coach.multi_agent.seats import PolicySeats
from coach.state import Stateful
from coach.workers.seeds import derive_seed

if TYPE_CHECKING:
    from coach.agents import Agent


class FrozenCopy(Stateful):
    """A network of an agent's shape, with an actor that explores as the agent does in training."""

    checkpoint_fields = {"weights": "weights", "actor": "actor"}

    def __init__(self, agent: "Agent", rows: int, seed: int) -> None:
        from coach.learning.inference import Inference

        with agent.placement.scope():
            self._network = agent.make_network(seed=0)
        self.actor = agent.make_actor(rows, seed, training=True)
        self.actor.forward = Inference(self._network, agent.preset, agent.placement.devices[0])
        self.weights = agent.network.get_weights()

    @property
    def weights(self) -> list[Array]:
        return self._network.get_weights()

    @weights.setter
    def weights(self, weights: list[Array]) -> None:
        self._network.set_weights(weights)


class CopiesPlayer(SeatPlayer):
    """Plays each game with the copy that was drawn for it, in one forward pass for each copy.

    Args:
        slot_of_game: [games] the seating's own array, which changes as episodes begin.
    """

    checkpoint_fields = {"copies": "_copies"}

    def __init__(
        self, seats: PolicySeats, agent: "Agent", num_slots: int, slot_of_game: Array, seed: int
    ) -> None:
        super().__init__(seats)
        self._agent = agent
        self._slot_of_game = slot_of_game
        self._copies = {
            str(slot): FrozenCopy(agent, agent.envs, derive_seed(seed, slot))
            for slot in range(num_slots)
        }

    def copy_learner(self, slot: int) -> None:
        self._copies[str(slot)].weights = self._agent.network.get_weights()

    def act(self, rows: Array, observations: Arrays) -> Array:
        actions = np.zeros((len(rows), self.seats.env_spec.action_size), np.float32)
        slots = self._slots_of(rows)
        steps_explored = max(self._agent.steps - self._agent.memory.heatup_steps, 0)
        for slot in np.unique(slots).tolist():
            actor, is_its_own = self._copies[str(slot)].actor, slots == slot
            actor.exploration.steps = steps_explored
            decision = actor.act(rows[is_its_own], select(observations, is_its_own))
            actions[is_its_own] = decision["action"]
        return actions

    def observe(self, steps: Steps) -> None:
        self.cut_episodes(steps.envs[steps.done])

    def cut_episodes(self, rows: Array) -> None:
        slots = self._slots_of(rows)
        for slot in np.unique(slots).tolist():
            self._copies[str(slot)].actor.start_episodes(rows[slots == slot])

    def _slots_of(self, rows: Array) -> Array:
        slots: Array = self._slot_of_game[rows // len(self.seats)]
        return slots
