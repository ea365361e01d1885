"""The names, types and shapes of what an exported file takes and gives."""

import json
import re
from dataclasses import asdict, dataclass
from importlib import metadata

from coach.preprocessing.spaces import Path, Space, leaves

FORMAT_VERSION = 1
MASK, NOISE, STATE = "action_mask", "noise", "state"
SCORES, NEXT_STATE = "scores", "next_state"


@dataclass(frozen=True)
class Port:
    name: str
    dtype: str
    shape: tuple[int, ...]
    """After the batch axis."""
    keys: Path | None = None
    """For a part of the observation or of the action, the keys that lead to it."""


def ports_of(space: Space, role: str) -> list[Port]:
    """One for each array in a space, under a name that all formats leave as it is."""
    ports: dict[str, Port] = {}
    for keys, leaf in leaves(space, role):
        words = [role] if keys == (role,) else [role, *map(str, keys)]
        name = re.sub(r"[^a-z0-9]", "_", "_".join(words).lower())
        while name in ports or name == MASK:
            name += "_"
        ports[name] = Port(name, str(leaf.dtype), tuple(map(int, leaf.shape or ())), keys)
    return list(ports.values())


@dataclass(frozen=True)
class Signature:
    observation_space: Space
    action_space: Space
    inputs: dict[str, Port]
    outputs: dict[str, Port]
    batch: int | None
    frame_skip: int
    """For how many of the environment's own steps the caller is to hold each action."""

    def describe(self) -> dict[str, object]:
        return {
            "format_version": FORMAT_VERSION,
            "coach_version": metadata.version("coach-toolkit"),
            "inputs": [asdict(port) for port in self.inputs.values()],
            "outputs": [asdict(port) for port in self.outputs.values()],
            "batch": self.batch,
            "frame_skip": self.frame_skip,
        }

    def to_json(self) -> str:
        """What each file says about itself."""
        return json.dumps(self.describe())
