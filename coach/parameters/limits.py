"""The limits on every size that sets an allocation or the length of a loop.

They lie well above what experiments use. Within them, memory is checked as well.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from coach.parameters.preset import Preset, groups

MAX_ENVS = 65_536
MAX_AGENTS = 4096
MAX_UNITS = 65_536
MAX_LAYERS = 256
MAX_OBSERVATION_PARTS = 1024
MAX_OBSERVATION_VALUES = 100_000_000
"""In one observation, after one-hot encoding, resizing and stacking."""
MAX_ACTION_VALUES = 1_000_000
MAX_ACTION_OPTIONS = 10_000_000
"""Over all the discrete choices of an action."""
MAX_STEPS_WITHOUT_UPDATE = 100_000
"""A run whose first update lies beyond its budget, and beyond this, is refused. A shorter wait is
usual in a trial run of a large preset."""

FIELD_LIMITS = {
    "evaluation_envs": MAX_ENVS,
    "evaluation_episodes": 1_000_000,
    "learner_threads": 1024,
    "env.observation_stack_size": 4096,
    "env.max_agents": MAX_AGENTS,
    "env.frame_skip": 10_000,
    "env.random_initialization_steps": 100_000,
    "env.desired_observation_width": 8192,
    "env.desired_observation_height": 8192,
    "env.server_width": 4096,
    "env.server_height": 4096,
    "agent.lstm_units": 16_384,
    "agent.dueling_units": MAX_UNITS,
    "agent.atoms": 10_000,
    "agent.num_output_head_copies": 1000,
    "agent.num_critics": 500,
    "agent.number_of_knn": 10_000,
}
LAYER_FIELDS = (
    "embedder_layers",
    "grid_layers",
    "residual_stages",
    "middleware_layers",
    "actor_layers",
    "critic_layers",
    "head_layers",
    "rnd_layers",
)
TRAINING_LIMITS = {
    "batch_size": 10_000_000,
    "num_heatup_steps": 100_000_000,
    "agent.auxiliary_batch_size": 10_000_000,
    "agent.num_consecutive_playing_steps": 100_000_000,
    "agent.num_consecutive_training_steps": 1_000_000,
    "agent.episodes_per_rollout": 1_000_000,
    "agent.apply_gradients_every_x_episodes": 1_000_000,
    "agent.optimization_epochs": 10_000,
    "agent.auxiliary_epochs": 10_000,
    "agent.policy_delay": 10_000,
    "agent.n_step": 100_000,
    "agent.sequence_length": 100_000,
    "agent.burn_in_steps": 100_000,
}
"""These matter only to training, so a stored run loads whatever it has in them."""


def size_mistakes(preset: Preset) -> Iterator[str]:
    """Yield a message for each size of the environments or the network that is past its limit."""
    yield from fields_past(FIELD_LIMITS, preset)
    workers, each = vars(preset)["num_threads"], vars(preset.env)["envs_per_worker"]
    if workers * each > MAX_ENVS:
        yield (
            f"num_threads × env.envs_per_worker is {workers * each:,} environments, and the limit "
            f"is {MAX_ENVS:,}."
        )
    for name in LAYER_FIELDS:
        layers = vars(preset.agent)[name] or []
        if len(layers) > MAX_LAYERS:
            yield f"agent.{name} has {len(layers):,} layers, and the limit is {MAX_LAYERS}."
        largest = max(
            (max(each) if isinstance(each, tuple) else each for each in layers), default=0
        )
        if largest > MAX_UNITS:
            yield f"agent.{name} has a size of {largest:,}, and the limit is {MAX_UNITS:,}."


def fields_past(limits: Mapping[str, int], preset: Preset) -> Iterator[str]:
    """Yield a message for each field that is above its limit."""
    values: dict[str, Any] = {
        prefix + name: value
        for prefix, group in groups(preset).items()
        for name, value in vars(group).items()
    }
    for field, limit in limits.items():
        value = values.get(field)
        if isinstance(value, int) and value > limit:
            yield f"{field} is {value:,}, and the limit is {limit:,}."
