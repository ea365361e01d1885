"""The batches that an agent learns from.

Each is a dict, whose usual entries are attributes too. Within `train_step` the entries are tensors
with a row for each of B steps. `batch | {"name": values}` is a batch with one more entry.
"""

from typing import Any

from coach.env_spec import TensorDict, input_key, is_network_input

NEXT = "next/"
"""The prefix of the network's inputs where a transition ends."""
INFO = "info/"
"""The prefix of the entries that `agent.info_keys` asks for."""

BatchEntry = Any
"""A tensor, or outside `train_step` a NumPy array."""


class Observations(TensorDict):
    """What a network reads: the observation's parts, any action mask and any recurrent state."""

    def part(self, name: str = "observation") -> BatchEntry:
        """[B, ...] one part of the observation, before any scaling or normalisation."""
        return self[input_key(name)]


class Batch(TensorDict):
    """What all batches have."""

    @property
    def observations(self) -> Observations:
        """The networks' inputs at each step."""
        return Observations({key: value for key, value in self.items() if is_network_input(key)})

    @property
    def actions(self) -> BatchEntry:
        """[B, action_size] an index for each discrete part, then the values, with bounds at ±1."""
        return self["action"]

    @property
    def rewards(self) -> BatchEntry:
        """[B] the rewards that followed: scaled, clipped and standardised as the preset says."""
        return self["reward"]

    @property
    def discounts(self) -> BatchEntry:
        """[B] γ, or 0 where the episode terminated. A time limit keeps γ."""
        return self["discount"]

    def info(self, name: str) -> BatchEntry:
        """[B] an entry of each step's `info`, which `agent.info_keys` must name."""
        return self[INFO + name]


class RolloutBatch(Batch):
    """Steps of an on-policy agent, with what its network gave when it took them."""

    @property
    def is_last(self) -> BatchEntry:
        """[B] whether a step is the last of its fragment. It has a meaning only in `targets`."""
        return self["last"]

    @property
    def old_policy(self) -> BatchEntry:
        """[B, P] the parameters of the `Distribution` that chose the actions."""
        return self["policy"]

    @property
    def old_values(self) -> BatchEntry:
        """[B] what the critic then expected."""
        return self["value"]

    @property
    def advantages(self) -> BatchEntry:
        """[B] each action's weight in the policy gradient, from `targets`."""
        return self["advantage"]

    @property
    def returns(self) -> BatchEntry:
        """[B] the critic's targets, from `targets`."""
        return self["return"]


class Transitions(Batch):
    """Transitions from a replay.

    With `agent.n_step`, `rewards` is the discounted sum of up to n rewards, `discounts` is what is
    left of γⁿ, and `next_observations` lie that many steps on.
    """

    @property
    def next_observations(self) -> Observations:
        """The networks' inputs where each transition ends. After a time limit, the true ones."""
        entries = {key.removeprefix(NEXT): x for key, x in self.items() if key.startswith(NEXT)}
        return Observations({key: x for key, x in entries.items() if is_network_input(key)})

    @property
    def weights(self) -> BatchEntry:
        """[B] the importance weights of a prioritised replay, by which to multiply losses; or 1."""
        return self.get("weight", 1.0)

    @property
    def action_noise(self) -> BatchEntry:
        """[B, D] noise with which to sample an action, in SAC."""
        return self["action_noise"]

    @property
    def next_action_noise(self) -> BatchEntry:
        """[B, D] noise for the action at the next observation, in TD3 and SAC."""
        return self[NEXT + "action_noise"]

    @property
    def returns(self) -> BatchEntry:
        """[B] the Monte Carlo returns, in MMC, PAL and NEC."""
        return self["return"]
