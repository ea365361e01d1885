"""An environment's spaces as a run stores them: enough to preprocess and act without it."""

from dataclasses import dataclass
from typing import Any, Self

from coach.env_spec import EnvironmentSpec
from coach.parameters import EnvironmentParameters
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.observations import Preprocessor
from coach.preprocessing.spaces import Space, space_from_json, space_to_json


@dataclass(frozen=True)
class Interface:
    """The spaces of an environment, before preprocessing."""

    observation_space: Space
    action_space: Space
    masked: bool
    """Whether its `info` has an action mask."""
    label_images: frozenset[str]
    """As in `Simulator.label_images`."""

    def to_json(self) -> dict[str, Any]:
        return {
            "observation_space": space_to_json(self.observation_space),
            "action_space": space_to_json(self.action_space),
            "masked": self.masked,
            "label_images": sorted(self.label_images),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(
            space_from_json(data["observation_space"]),
            space_from_json(data["action_space"]),
            data["masked"],
            frozenset(data["label_images"]),
        )

    def translators(
        self, env: EnvironmentParameters, interpolation: str
    ) -> tuple[Preprocessor, ActionCodec, EnvironmentSpec]:
        """Build the observation preprocessor, the action codec, and the spec that an agent sees."""
        preprocessor = Preprocessor(self.observation_space, env, interpolation, self.label_images)
        codec = ActionCodec(self.action_space)
        masked = self.masked and bool(codec.choices)
        env_spec = EnvironmentSpec(
            preprocessor.inputs, codec.choices, codec.bounded, masked, codec.half_ranges
        )
        return preprocessor, codec, env_spec
