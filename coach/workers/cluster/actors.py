"""What all of Coach's Ray actors share: their setup on a node, and starting and ending them."""

import functools
import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray
from ray._private.state import available_resources_per_node

from coach.errors import InputError
from coach.workers.cluster.bundle import CodeBundle
from coach.workers.cluster.needs import Needs, actor_options
from coach.workers.cluster.staging import StagingDir


@dataclass(frozen=True)
class ActorPlacement:
    """Where an actor runs."""

    node: str
    """Ray's id of the node."""
    address: str
    gpus: str
    """The actor's `CUDA_VISIBLE_DEVICES`."""


class StagedActor:
    """The base of an actor that works in a copy of the user's files.

    Its methods return their errors, since Ray would wrap an error that they raised in its own.
    """

    def __init__(self) -> None:
        self._staging = StagingDir()

    def stage(self, bundle: CodeBundle, gpus: str | None = None) -> ActorPlacement | InputError:
        """Unpack the user's files, and hide all GPUs but `gpus`, by default the reserved ones."""
        address = ray.util.get_node_ip_address()
        if gpus is None:
            gpus = ",".join(map(str, ray.get_gpu_ids()))
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus
        try:
            self._staging.unpack(bundle)
        except (InputError, OSError) as error:
            return InputError(f"Cannot work on the node {address}: {error}")
        return ActorPlacement(ray.get_runtime_context().get_node_id(), address, gpus)


@functools.cache
def _actor_class(cls: type) -> Any:
    return ray.remote(enable_task_events=False)(cls)


def start(cls: type, needs: Needs, beside: ActorPlacement | None = None) -> Any:
    """Start an actor, on the node of `beside` if given. Ray ends it when this process ends."""
    strategy: Any = "SPREAD"  # so that a lost node takes few actors with it
    if beside:  # not `soft`: Ray ignores a mere preference of an actor that reserves nothing
        strategies = ray.util.scheduling_strategies
        strategy = strategies.NodeAffinitySchedulingStrategy(beside.node, soft=False)
    return _actor_class(cls).options(**actor_options(needs), scheduling_strategy=strategy).remote()


def wait(answers: list[Any], seconds: float) -> list[Any]:
    """Wait `seconds` at most for one of these references, and return all that are ready.

    The loss of an actor counts as its answer.
    """
    if not answers or not ray.is_initialized():  # Ray would start a cluster of its own
        return []
    ready, pending = ray.wait(answers, num_returns=1, timeout=max(seconds, 0))
    if ready and pending:
        ready, _ = ray.wait(answers, num_returns=len(answers), timeout=0)
    return list(ready)


def kill(actor: Any) -> None:
    """End an actor at once, if it is still there."""
    if ray.is_initialized():
        with suppress(ray.exceptions.RayError):
            ray.kill(actor)


def describe_loss(error: Exception) -> str:
    """Say why an actor gave no answer, as the end of a sentence that begins with its name.

    Raises:
        InputError: if a node cannot run Coach at all.
    """
    text = str(error)
    if "failed to import on the worker" in text:
        cause = next((line for line in reversed(text.splitlines()) if "Error" in line), "")
        raise InputError(
            f"A node cannot import Coach ({cause.strip()}). Install the same Coach and simulators "
            "on every node, where Ray is installed."
        )
    if isinstance(error, ray.exceptions.ActorUnavailableError):
        return "cannot be reached."
    if "node has died" in text or "node was terminated" in text:
        return "was lost with its node."
    if "connection error" in text:
        return "died."
    return f"died: {text.strip().splitlines()[-1]}"


def living_nodes() -> set[str]:
    """The ids of the nodes that Ray has not given up."""
    return {node["NodeID"] for node in ray.nodes() if node["Alive"]}


def total_resources() -> list[dict[str, float]]:
    """The resources of each living node."""
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def free_resources() -> list[dict[str, float]]:
    """The unreserved resources of each living node, as of a moment ago."""
    return list(available_resources_per_node().values())
