"""Fine-tuning: loading some parts of another run's network, and freezing parts.

Import it only once TensorFlow is wanted.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from coach.agents import Agent
from coach.backend import tf
from coach.env_spec import Array
from coach.errors import InputError
from coach.networks.parts import named_parts, select_parts, variables_of, weight_indices
from coach.parameters.validation import validate
from coach.runs.checkpoints import Checkpoint
from coach.runs.reader import SavedRun
from coach.state import State
from coach.training.builder import build_agent

SavedParts = dict[str, list[Array]]
_RESCALED_HEADS = ("value/head", "auxiliary_value/head")


def load_parts(
    agent: Agent, source: SavedRun, checkpoint: Checkpoint, say: Callable[[str], None]
) -> list[str]:
    """Load the parts that `restore_parts` asks for, say which those were, and return their names.

    Raises:
        InputError: if a part that is named does not fit, or if none fits.
    """
    wanted = agent.preset.restore_parts
    parts = named_parts(agent.network)
    saved = _saved_parts(source, checkpoint)
    is_named = not isinstance(wanted, str)
    chosen = select_parts(wanted, parts, "restore_parts") if is_named else list(parts)

    loaded, left_out = [], []
    for name, pieces in parts.items():
        variables = variables_of(pieces)
        arrays = _counterpart(name, saved)
        reason = _misfit(variables, arrays) if name in chosen else "not named"
        if reason is None:
            with agent.placement.scope():
                for variable, array in zip(variables, arrays, strict=True):
                    variable.assign(array)
            loaded.append(name)
        elif is_named and name in chosen:
            raise InputError(
                f"restore_parts selects {name!r}, which cannot be loaded from {source.path}: "
                f"{reason}. Leave it out, or set restore_parts to 'fitting'."
            )
        else:
            left_out.append(f"{name} ({reason})")
    if not loaded:
        raise InputError(f"No part of {source.path} fits this network: {'; '.join(left_out)}.")
    say(f"Loaded from {source.path}: {', '.join(loaded)}.")
    if left_out:
        say(f"Not loaded: {'; '.join(left_out)}.")
    return loaded


def _saved_parts(source: SavedRun, checkpoint: Checkpoint) -> SavedParts:
    """A checkpoint's weights by part. An older one names none, so its network is built again."""
    indices = checkpoint.parts
    if indices is None:
        preset = validate(source.preset(with_environment=False))
        preset.device = "cpu"
        preset.num_gpus = 1
        interpolation = preset.rescaling_interpolation_type
        _, _, env_spec = source.interface().translators(preset.env, interpolation)
        with tf.device("CPU"):
            network = build_agent(preset, env_spec, envs=1, seed=0).network
        checkpoint.load_into(network)  # which checks that it is the same network
        indices = weight_indices(network)
    return {name: [checkpoint.weights[i] for i in places] for name, places in indices.items()}


def _counterpart(name: str, saved: SavedParts) -> list[Array]:
    """The saved weights for a part, or none.

    Where only one of the two networks shares layers between its heads, each head gets the shared
    ones, and shared ones come from the policy's.
    """
    candidates = [name, f"policy/{name}"]
    if own := re.fullmatch(r"[^/]+/(embedder/.+?|middleware)(/\d+)?", name):
        candidates.append(own[1])
    return next((saved[each] for each in candidates if each in saved), [])


def _misfit(variables: Sequence[Any], arrays: Sequence[Array]) -> str | None:
    """Why these arrays cannot be those variables' values, or None if they can."""
    if not arrays:
        return "the checkpoint has no such part"
    for variable, array in zip(variables, arrays, strict=False):
        if not tf.TensorShape(variable.shape).is_compatible_with(array.shape):
            return f"it has the shape {array.shape} where {tuple(variable.shape)} is needed"
    if len(variables) != len(arrays):
        return f"it has {len(arrays)} weights where {len(variables)} are needed"
    return None


def fitting_networks(agent: Agent, saved: State, say: Callable[[str], None]) -> State:
    """A saved agent's state, with only those further networks whose shapes are this one's."""

    def shapes(part: Any) -> Any:
        return tf.nest.map_structure(np.shape, part)

    own = agent.state()["parts"]
    parts = saved.get("parts", {}).items()
    fitting = {name: part for name, part in parts if shapes(part) == shapes(own.get(name))}
    others = [name for name in own if name not in fitting]
    for verb, names in (("Also loaded", list(fitting)), ("Not loaded", others)):
        if names:
            say(f"{verb}: {', '.join(f'self.{name}' for name in names)}.")
    return {"parts": fitting}


def freeze_parts(agent: Agent) -> list[str]:
    """Keep training from changing the parts in `frozen_parts`, and return their full names.

    Call it before the agent compiles its updates.
    """
    parts = named_parts(agent.network)
    names = select_parts(agent.preset.frozen_parts, parts, "frozen_parts")
    fields = vars(agent.params)
    for name in names:
        if any(getattr(piece, "tables", ()) for piece in parts[name]):
            raise InputError(
                f"frozen_parts selects {name!r}, which holds the memories that this agent writes "
                "as it plays. Leave it out."
            )
        if name in _RESCALED_HEADS and fields["normalize_values"] and fields["rescale_value_head"]:
            raise InputError(
                f"frozen_parts selects {name!r}, which agent.normalize_values rescales as the "
                "returns change. Leave it out, or turn that off."
            )
        for piece in parts[name]:
            piece.trainable = False
    if not (agent.trainable_weights() or agent.network.tables or agent.has_other_networks):
        raise InputError("frozen_parts leaves nothing to train. To only act, use --evaluate.")
    return names
