"""Decentralised acting: the game's state goes to an agent's memory, but not to its policy."""

from collections.abc import Callable

from coach.env_spec import CENTRAL_STATE, Arrays


def without_central_state(forward: Callable[[Arrays], Arrays]) -> Callable[[Arrays], Arrays]:
    """An actor's forward pass, made to leave the `CENTRAL_STATE` out of the network's inputs."""
    return lambda inputs: forward({key: x for key, x in inputs.items() if key != CENTRAL_STATE})
