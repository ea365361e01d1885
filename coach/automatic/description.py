"""Saying what was chosen."""

import textwrap

from coach.console.formats import counted
from coach.parameters import MiddlewareTypes, Preset

_WIDTH = 90


def describe_choice(preset: Preset) -> str:
    """A few lines on the settings that matter most, with any changes that the user has made."""
    # `vars`, so that no field counts as read.
    general, agent, env = vars(preset), vars(preset.agent), vars(preset.env)

    sizes = agent["middleware_layers"]
    layers = "the default layers" if sizes is None else f"dense layers {sizes}"
    if agent["embedder_layers"] is None:
        layers = f"an embedder for each input, then {layers}"
    elif agent["embedder_layers"]:
        layers = f"embedders {agent['embedder_layers']}, then {layers}"
    if agent["middleware_type"] == MiddlewareTypes.LSTM:
        layers += f", then an LSTM of {agent['lstm_units']}"
    learning = [
        type(preset.agent).__name__,
        layers,
        f"learning rate {general['learning_rate']}",
        f"{_name(vars(preset.exploration)['policy'])} exploration",
    ]
    if agent["hindsight_goals"]:
        learning.append("hindsight replay")

    scaling = ["normalised inputs" if env["normalize_observation"] else "no input normalisation"]
    if env["desired_observation_width"] and env["desired_observation_height"]:
        size = f"{env['desired_observation_height']}×{env['desired_observation_width']}"
        scaling.append(f"images of {size}")
    if env["observation_stack_size"] != 1:
        scaling.append(f"{env['observation_stack_size']} stacked frames")
    if agent["standardize_rewards"]:
        scaling.append("standardised rewards")
    scaling.append(f"{counted(env['envs_per_worker'], 'environment')} a worker")
    if isinstance(general["num_env_steps"], int):
        scaling.append(f"{general['num_env_steps']:,} steps")
    text = f"Chosen for this environment: {'; '.join([*learning, *scaling])}."
    return textwrap.fill(text, _WIDTH)


def _name(part: str | type) -> str:
    return part if isinstance(part, str) else part.__name__
