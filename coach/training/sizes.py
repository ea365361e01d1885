"""Refusing a run that could not fit into memory, or would never learn, before it starts."""

import math
from typing import TYPE_CHECKING

from coach.errors import InputError
from coach.memories import ReplayBuffer
from coach.memories.rollout_buffers import RolloutBuffer
from coach.parameters import Preset, limits
from coach.resources import address_space_is_the_limit, require_memory

if TYPE_CHECKING:
    from coach.agents import Agent

_COPIES_OF_A_WEIGHT = 8
"""Beside itself: a gradient, a clipped one, two moments, a target, and a checkpoint's arrays."""
_COPIES_OF_A_BATCH = 4
"""An observation and the next one, each as an array and as a tensor."""


def check_training_limits(preset: Preset) -> None:
    """Refuse sizes of batches, rollouts and rounds that are past their limits."""
    if mistakes := list(limits.fields_past(limits.TRAINING_LIMITS, preset)):
        raise InputError(f"{type(preset).__name__}: {' '.join(mistakes)}")


def check_agent(agent: "Agent") -> None:
    """Refuse an agent that has been built but cannot train. Its buffers do not exist yet."""
    if vars(agent.preset)["train"]:
        _require_memory_to_train(agent)
        _require_an_update(agent)


def _require_memory_to_train(agent: "Agent") -> None:
    from coach.networks.sizes import SMALLER_NETWORK, activation_bytes

    memory, fields = agent.memory, vars(agent.params)
    rows = memory.usual_batch_size or 0
    if isinstance(memory, RolloutBuffer) and memory.rollout_steps:
        rows = min(rows, memory.rollout_steps)
    batch = rows * agent.env_spec.observation_bytes * _COPIES_OF_A_BATCH
    if isinstance(memory, ReplayBuffer):  # a few arrays of the steps that each target looks at
        batch += memory.sequences_per_update * 32 * (memory.reader.horizon + memory.reader.length)
    weights = 0
    if not agent.placement.is_gpu:
        weights = 4 * _COPIES_OF_A_WEIGHT * agent.count_parameters()
        rows_in_a_pass = min(rows, fields["max_pass_size"] or rows)
        batch += 2 * rows_in_a_pass * activation_bytes(agent.network)  # and their gradients

    buffers = memory.buffer_sizes()
    replay = 0
    if address_space_is_the_limit():  # which a replay takes at once, though it fills slowly
        wanted = fields["num_transitions_in_experience_replay"] or math.inf
        replay = int(min(wanted, buffers.max_replay_rows)) * buffers.replay_row_bytes
    size, purpose, fix = max(
        (weights, "the weights and their optimizers", SMALLER_NETWORK),
        (
            batch,
            f"a batch of {rows:,} steps",
            "Lower batch_size, or set agent.max_pass_size to compute it in parts.",
        ),
        (buffers.rollout_bytes, "rollouts", "Collect fewer steps for each round of learning."),
    )
    if replay:
        fix += f" The replay reserves {replay / 1e9:,.1f} GB of it."
    needed = weights + batch + buffers.rollout_bytes + replay
    require_memory(needed, f"{size / 1e9:,.1f} GB is for {purpose}. {fix}", "Training needs")


def _require_an_update(agent: "Agent") -> None:
    memory, budget = agent.memory, vars(agent.preset)["num_env_steps"]
    if not budget or not agent.is_online:
        return
    fields = vars(agent.params)
    if isinstance(memory, ReplayBuffer):
        playing = fields["num_consecutive_playing_steps"]
        wait = max(memory.heatup_steps + playing, memory.usual_batch_size)
        culprits = "num_heatup_steps, batch_size or agent.num_consecutive_playing_steps"
    elif isinstance(memory, RolloutBuffer) and memory.rollout_steps:
        wait = memory.rollout_steps
        culprits = "the steps in a rollout"
    elif isinstance(memory, RolloutBuffer):  # each episode or fragment has a step at least
        wait = fields["episodes_per_rollout"] or fields["apply_gradients_every_x_episodes"]
        culprits = "agent.episodes_per_rollout or agent.apply_gradients_every_x_episodes"
    else:
        return
    if wait > max(budget, limits.MAX_STEPS_WITHOUT_UPDATE):
        raise InputError(
            f"The run would make no update: the first needs {wait:,} steps, and it ends after "
            f"{budget:,}. Lower {culprits}, or raise the budget."
        )
