"""A network's parts by name, for loading and freezing some of them.

A name is a path such as `embedder/observation` or `policy/head`. Layers that belong to one head
alone start with that head's name.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from coach.errors import InputError, did_you_mean
from coach.networks.actor_critic import ActorCriticNetwork
from coach.networks.base import BaseNetwork
from coach.networks.embedders import Embedders
from coach.networks.network import Network

Pieces = list[Any]
"""Keras layers and variables."""


def named_parts(network: BaseNetwork) -> dict[str, Pieces]:
    """The parts that have weights. Together they have all of the network's `saved_variables`."""
    parts = {
        f"embedder/{name}/normalizer": [scaler] for name, scaler in network.reader.scalers.items()
    }
    if isinstance(network, Network):
        parts |= dict(_parts_of_network(network))
    elif isinstance(network, ActorCriticNetwork):
        parts |= dict(_parts_of_actor_critic(network))
    known = {id(variable) for pieces in parts.values() for variable in variables_of(pieces)}
    parts["other"] = [each for each in network.saved_variables if id(each) not in known]
    return {name: pieces for name, pieces in parts.items() if variables_of(pieces)}


def variables_of(pieces: Pieces) -> list[Any]:
    variables = []
    for piece in pieces:
        if hasattr(piece, "weights"):
            variables += [*piece.weights, *getattr(piece, "tables", ())]
        else:
            variables.append(piece)
    return variables


def policy_variables(network: BaseNetwork) -> list[Any]:
    """Where one network has a policy head and a value head: what only the policy has."""
    if not {"policy", "value"} <= set(network.output_names):
        return []
    parts = [pieces for name, pieces in named_parts(network).items() if name.startswith("policy/")]
    return [variable for pieces in parts for variable in variables_of(pieces)]


def weight_indices(network: BaseNetwork) -> dict[str, list[int]]:
    """For each part, the places of its variables among the network's `saved_variables`."""
    places = {id(variable): index for index, variable in enumerate(network.saved_variables)}
    return {
        name: [places[id(variable)] for variable in variables_of(pieces)]
        for name, pieces in named_parts(network).items()
    }


def select_parts(wanted: Sequence[str], names: Collection[str], field: str) -> list[str]:
    """The names that contain one of the `wanted` paths: `'head'` selects every head.

    Raises:
        InputError: if one selects nothing. It blames `field`.
    """
    for path in wanted:
        if not any(_contains(name, path) for name in names):
            words = {word for name in names for word in name.split("/")}
            raise InputError(
                f"{field} has {path!r}, but the network's parts are "
                f"{', '.join(map(repr, names))}.{did_you_mean(path, {*names, *words})}"
            )
    return [name for name in names if any(_contains(name, path) for path in wanted)]


def _contains(name: str, path: str) -> bool:
    return f"/{path}/" in f"/{name}/"


def _parts_of_network(network: Network) -> Iterator[tuple[str, Pieces]]:
    is_shared = len(network.encoders) == 1
    prefixes = [""] if is_shared else [f"{name}/" for name in network.output_names]
    for prefix, encoder in zip(prefixes, network.encoders, strict=True):
        yield from _embedders(encoder.embedders, prefix)
        yield f"{prefix}middleware", [encoder.middleware]
    heads = zip(network.output_names, network.head_layers, network.heads, strict=True)
    for name, hidden_layers, head in heads:
        yield f"{name}/head", [*hidden_layers, head]
    if network.predictor is not None:
        yield "input_prediction/head", [network.predictor]


def _parts_of_actor_critic(network: ActorCriticNetwork) -> Iterator[tuple[str, Pieces]]:
    """The actor is `policy` and the critics are `value`. Further critics' names end in a number."""
    is_shared = len(network.embedders) == 1
    if is_shared:
        yield from _embedders(network.embedders[0], "")
    towers = [("policy/", "", network.actor.towers[0])]
    for number, tower in enumerate(network.critics.towers, start=1):
        towers.append(("value/", f"/{number}" if number > 1 else "", tower))
    for prefix, suffix, tower in towers:
        if not is_shared:
            yield from _embedders(tower.embedders, prefix, suffix)
        if tower.action_embedder is not None:
            yield f"{prefix}action_embedder{suffix}", [tower.action_embedder]
        yield f"{prefix}middleware{suffix}", [tower.middleware]
        yield f"{prefix}head{suffix}", [tower.head]
    if hasattr(network, "log_temperature"):
        yield "temperature", [network.log_temperature]


def _embedders(embedders: Embedders, prefix: str, suffix: str = "") -> Iterator[tuple[str, Pieces]]:
    for name, embedder in zip(embedders.input_names, embedders.each, strict=True):
        yield f"{prefix}embedder/{name}{suffix}", [embedder]
