"""The names, types and shapes of what an exported file takes and gives."""

import json
import re
from dataclasses import asdict, dataclass
from importlib import metadata

from coach.preprocessing.spaces import Path, Space, leaves

FORMAT_VERSION = 1
MASK = "action_mask"
NOISE = "noise"
STATE = "state"
SCORES = "scores"
NEXT_STATE = "next_state"


@dataclass(frozen=True)
class Port:
    """One input or output of an exported file."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    """The shape without the batch axis."""
    keys: Path | None = None
    """For a part of the observation or of the action, the keys that lead to it."""


def ports_of(space: Space, role: str) -> list[Port]:
    """List a port for each array in a space, with a name that no format will alter.

    `role` is 'observation' or 'action', and begins each name.
    """
    ports: dict[str, Port] = {}
    for keys, leaf in leaves(space, role):
        words = [role] if keys == (role,) else [role, *map(str, keys)]
        name = re.sub(r"[^a-z0-9]", "_", "_".join(words).lower())
        while name in ports or name == MASK:
            name += "_"
        shape = tuple(int(side) for side in leaf.shape or ())
        ports[name] = Port(name, str(leaf.dtype), shape, keys)
    return list(ports.values())


@dataclass(frozen=True)
class Signature:
    """The inputs and outputs of an exported file, and the spaces that they come from."""

    observation_space: Space
    action_space: Space
    inputs: dict[str, Port]
    outputs: dict[str, Port]
    batch: int | None
    """The fixed batch size, or None for any."""
    frame_skip: int
    """For how many of the environment's own steps the caller is to hold each action."""

    def describe(self) -> dict[str, object]:
        """Return the description that each file carries, as plain data."""
        return {
            "format_version": FORMAT_VERSION,
            "coach_version": metadata.version("coach-toolkit"),
            "inputs": [asdict(port) for port in self.inputs.values()],
            "outputs": [asdict(port) for port in self.outputs.values()],
            "batch": self.batch,
            "frame_skip": self.frame_skip,
        }

    def to_json(self) -> str:
        """Return the description as JSON."""
        return json.dumps(self.describe())
