"""What an actor reserves, and how many such actors a cluster can hold."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from coach.parameters import Preset
from coach.simulator import Simulator

Needs = dict[str, float]
"""Amounts of Ray's resources: `CPU`, `GPU`, `memory` in bytes, or a cluster's own."""


def worker_needs(preset: Preset, simulator: Simulator) -> Needs:
    """What one worker reserves: a CPU and its simulators' needs, or else `cluster_resources`."""
    needs = {"CPU": 1.0}
    for name, amount in simulator.resources.items():
        needs[name] = amount * preset.env.envs_per_worker
    needs.update(preset.cluster_resources)
    return {name: float(amount) for name, amount in needs.items() if amount}


def room_for(needs: Needs, nodes: Iterable[Mapping[str, float]]) -> float:
    """How many actors fit on nodes with these resources. It is infinite if they need nothing."""
    total = 0.0
    for node in nodes:
        counts = [_room_in(name, node.get(name, 0), amount) for name, amount in needs.items()]
        total += min(counts, default=math.inf)
    return total


def _room_in(resource: str, available: float, amount: float) -> int:
    """How many actors one resource of one node can serve."""
    if resource == "GPU" and amount < 1:  # a fraction of a GPU cannot span two cards
        whole_cards, rest = divmod(available, 1)
        return int(whole_cards) * _floor(1 / amount) + _floor(rest / amount)
    return _floor(available / amount)


def _floor(quotient: float) -> int:
    """Round down, but not where a quotient such as 0.3 / 0.1 has just missed a whole number."""
    return math.floor(quotient + 1e-6)


def describe_needs(needs: Needs) -> str:
    """Resources in words, such as "1 CPU and 0.5 GPU"."""
    return " and ".join(f"{amount:,.15g} {name}" for name, amount in needs.items()) or "nothing"


def actor_options(needs: Needs) -> dict[str, Any]:
    """The arguments of Ray's `ActorClass.options` that reserve `needs`."""
    custom = {name: needs[name] for name in needs if name not in ("CPU", "GPU", "memory")}
    return {
        "num_cpus": needs.get("CPU", 0),
        "num_gpus": needs.get("GPU", 0),
        "memory": needs.get("memory"),
        "resources": custom,
    }
