"""An environment's spaces as a run stores them: enough to preprocess and act without it."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from coach.env_spec import MASK, EnvironmentSpec
from coach.parameters import EnvironmentParameters
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.observations import Preprocessor
from coach.preprocessing.spaces import Space, leaves, space_from_json, space_to_json


def has_mask_entry(observation_space: Space, codec: ActionCodec) -> bool:
    """Whether observations are dicts whose `action_mask` has a flag for each discrete option."""
    if not isinstance(observation_space, spaces.Dict) or MASK not in observation_space.spaces:
        return False
    parts = leaves(observation_space[MASK], "observation", (MASK,))
    return 0 < sum(codec.choices) == sum(np.prod(part.shape or (), dtype=int) for _, part in parts)


@dataclass(frozen=True)
class Interface:
    """The spaces of an environment, before preprocessing."""

    observation_space: Space
    action_space: Space
    masked: bool
    """Whether it gives action masks, in any form."""
    label_images: frozenset[str]
    """As in `Simulator.label_images`."""
    mask_in_observation: bool = False
    """Whether its masks are one array, the observation's `action_mask`, and come no other way."""
    mask_in_info: bool = field(default=True, compare=False)
    """False if its masks come in another form, which older datasets did not record. Not stored."""
    obeys_mask_entry: bool = field(default=True, compare=False)
    """False for a policy that learned with the observation's `action_mask` as a mere input."""
    agent_id: tuple[int, int] | None = None
    """For one of the agents that share a policy: its number, and how many they are."""

    def to_json(self) -> dict[str, Any]:
        return {
            "observation_space": space_to_json(self.observation_space),
            "action_space": space_to_json(self.action_space),
            "masked": self.masked,
            "label_images": sorted(self.label_images),
            "mask_in_observation": self.mask_in_observation,
        } | ({"agent_id": list(self.agent_id)} if self.agent_id else {})

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(
            space_from_json(data["observation_space"]),
            space_from_json(data["action_space"]),
            data["masked"],
            frozenset(data["label_images"]),
            data.get("mask_in_observation", False),
            agent_id=(data["agent_id"][0], data["agent_id"][1]) if "agent_id" in data else None,
        )

    def translators(
        self, env: EnvironmentParameters, interpolation: str
    ) -> tuple[Preprocessor, ActionCodec, EnvironmentSpec]:
        """Build the observation preprocessor, the action codec, and the spec that an agent sees."""
        preprocessor = Preprocessor(
            self.observation_space, env, interpolation, self.label_images, self.agent_id
        )
        codec = ActionCodec(self.action_space)
        masked = self.masked and bool(codec.choices)
        env_spec = EnvironmentSpec(
            preprocessor.inputs, codec.choices, codec.bounded, masked, codec.half_ranges
        )
        return preprocessor, codec, env_spec
