"""What all of Coach's actors share: settling on a node, and being started and ended from afar."""

import functools
import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray
from ray._private.state import available_resources_per_node

from coach.errors import InputError
from coach.workers.cluster.bundle import CodeBundle, StagingDir
from coach.workers.cluster.needs import Needs, as_options

SECONDS_BETWEEN_LOOKS = 0.2
_GPUS = "CUDA_VISIBLE_DEVICES"


@dataclass(frozen=True)
class Place:
    node: str
    address: str
    gpus: str


class Lodger:
    """The base of an actor. A failure is its answer, since Ray would wrap one that it raised."""

    def __init__(self) -> None:
        self._mirror = StagingDir()

    def move_in(self, bundle: CodeBundle, gpus: str | None = None) -> Place | InputError:
        """It sees only the GPUs that it has reserved, or these."""
        address = ray.util.get_node_ip_address()
        os.environ[_GPUS] = ",".join(map(str, ray.get_gpu_ids())) if gpus is None else gpus
        try:
            self._mirror.move_in(bundle)
        except (InputError, OSError) as error:
            return InputError(f"Cannot work on the node {address}: {error}")
        return Place(ray.get_runtime_context().get_node_id(), address, os.environ[_GPUS])


@functools.cache
def _actor_class(cls: type) -> Any:
    return ray.remote(enable_task_events=False)(cls)


def start(cls: type, needs: Needs, beside: Place | None = None) -> Any:
    """The actor belongs to this process: Ray ends it when this one ends, in whatever way."""
    strategy: Any = "SPREAD"  # so that a lost node takes few along
    if beside:  # Ray ignores a soft wish of an actor that reserves nothing
        strategies = ray.util.scheduling_strategies
        strategy = strategies.NodeAffinitySchedulingStrategy(beside.node, soft=False)
    return _actor_class(cls).options(**as_options(needs), scheduling_strategy=strategy).remote()


def wait(answers: list[Any], seconds: float, *, for_all: bool = False) -> list[Any]:
    """Those that are there, as soon as one is. The loss of an actor counts as its answer."""
    if not (answers and ray.is_initialized()):  # or Ray would start a cluster of its own
        return []
    count = len(answers)
    ready = ray.wait(answers, num_returns=count if for_all else 1, timeout=max(seconds, 0))[0]
    if ready and len(ready) < count:
        ready = ray.wait(answers, num_returns=count, timeout=0)[0]
    return list(ready)


def kill(actor: Any) -> None:
    if ray.is_initialized():
        with suppress(ray.exceptions.RayError):
            ray.kill(actor)


def explain(error: Exception) -> str:
    """Why an actor gave no answer, as the end of a sentence that begins with its name.

    Raises:
        InputError: if a node cannot run Coach at all.
    """
    text = str(error)
    if "failed to import on the worker" in text:
        cause = next((line for line in text.splitlines()[::-1] if "Error" in line), "")
        raise InputError(
            f"A node cannot import Coach ({cause.strip()}). Install the same Coach and simulators "
            "on every node, where Ray is installed."
        )
    if isinstance(error, ray.exceptions.ActorUnavailableError):
        return "cannot be reached."
    if "node has died" in text or "node was terminated" in text:
        return "was lost with its node."
    return "died." if "connection error" in text else f"died: {text.strip().splitlines()[-1]}"


def living_nodes() -> set[str]:
    return {node["NodeID"] for node in ray.nodes() if node["Alive"]}


def total_resources() -> list[dict[str, float]]:
    """Of each living node."""
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def free_resources() -> list[dict[str, float]]:
    """Of each living node, as of a moment ago."""
    return list(available_resources_per_node().values())
