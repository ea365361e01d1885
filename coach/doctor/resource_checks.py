"""Checking that a run fits into the cores and the memory that Coach may use."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from coach import resources
from coach.console.formats import counted
from coach.doctor.findings import Fault, Note, Remark
from coach.doctor.random_play import PlayResult, resident_bytes
from coach.parameters import Preset
from coach.training.evaluator import DEFAULT_MOST_ENVS

if TYPE_CHECKING:
    from coach.agents import Agent

MIN_LEAK_BYTES = 10e6
"""The growth in each quarter of the random play that counts as a leak. Less may be a cache."""
ASSUMED_STEPS = 1_000_000
"""The length of a run whose preset has no budget in steps."""
_TRAINING_BYTES_PER_WEIGHT = 3 * 4
"""A float32 gradient, and Adam's two moments."""
_REPLAY_FIELD = "agent.num_transitions_in_experience_replay"


class _MemoryUse(NamedTuple):
    size: int
    """In bytes."""
    purpose: str
    field: str
    """The field to lower, to make it smaller."""


def describe_machine() -> Note:
    """The usable cores and memory, within any limits of a container or a batch system."""
    cores = counted(resources.usable_cores(), "core")
    memory = resources.machine_memory()
    text = f"Coach may use {cores} and {_gigabytes(memory)} of memory here."
    per_process = resources.total_memory()
    if per_process < memory:
        text += f" `ulimit -v` leaves this process {_gigabytes(per_process)}."
    return Note(text)


def check_memory(preset: Preset, played: PlayResult, agents: Sequence["Agent"]) -> Iterator[Remark]:
    """Add up the memory that a run needs. It leaves out activations, so it is a lower bound.

    Args:
        agents: the run's one agent, or one for each of a game's policies that learn.
    """
    workers = preset.num_threads
    training_envs = workers * preset.env.envs_per_worker
    evaluation_envs = min(preset.evaluation_envs or DEFAULT_MOST_ENVS, preset.evaluation_episodes)
    processes = workers + min(workers, evaluation_envs) if workers > 1 else 0
    envs_field = "env.envs_per_worker" if preset.env.envs_per_worker > 1 else "num_threads"

    weights = replay_bytes = rollout_bytes = 0
    for agent in agents:
        buffers = agent.memory.buffer_sizes()
        rows = 0
        if buffers.replay_row_bytes and agent.is_online:
            rows = _wanted_replay_rows(agent.preset, played)
        if rows > buffers.max_replay_rows:
            most = buffers.max_replay_rows
            yield _capped_replay(agent.preset, rows, most, buffers.replay_row_bytes)
            rows = most
        replay_bytes += rows * buffers.replay_row_bytes
        rollout_bytes += buffers.rollout_bytes
        weights += agent.summary_entries({})["parameters"]

    learner_bytes = resident_bytes() + weights * _TRAINING_BYTES_PER_WEIGHT
    worker_bytes = max(played.process_bytes - played.env_bytes, 0)
    uses = [
        _MemoryUse(learner_bytes, "the learner", "agent.middleware_layers"),
        _MemoryUse(processes * worker_bytes, "workers", "num_threads"),
        _MemoryUse(
            (training_envs + evaluation_envs) * played.env_bytes, "environments", envs_field
        ),
        _MemoryUse(replay_bytes, "the replay", _REPLAY_FIELD),
        _MemoryUse(rollout_bytes, "rollouts", "agent.num_consecutive_playing_steps"),
    ]
    needed = sum(use.size for use in uses)
    available = resources.machine_memory()
    text = (
        f"A run needs at least {_gigabytes(needed)}, and this machine has {_gigabytes(available)}."
    )
    if needed > available:
        largest = max(uses)
        symptom = f"{text} {_gigabytes(largest.size)} of that is for {largest.purpose}."
        yield Fault("memory", symptom, largest.field, f"Lower {largest.field}.")
    else:
        yield Note(f"A run needs at least {_gigabytes(needed)}.")
        yield from _check_leak(preset, played, available - needed)


def _wanted_replay_rows(preset: Preset, played: PlayResult) -> int:
    """The transitions that the replay would hold by the end of the run, given enough memory."""
    rows = preset.agent.num_transitions_in_experience_replay
    if rows is None:
        episode_length = played.steps / max(len(played.lengths), 1)
        rows = round(preset.agent.num_episodes_in_experience_replay * episode_length)
    budget = preset.num_env_steps
    if not rows:  # the replay has no limit of its own
        return int(budget or ASSUMED_STEPS)
    return int(min(rows, budget) if budget else rows)


def _capped_replay(preset: Preset, rows: int, max_rows: int, row_bytes: int) -> Remark:
    text = (
        f"A replay of {rows:,} transitions takes {_gigabytes(rows * row_bytes)}. It gets half of "
        f"the memory at most, which holds {max_rows:,}."
    )
    if not preset.agent.num_transitions_in_experience_replay:  # the preset asks for no such number
        return Note(text)
    fix = f"Lower {_REPLAY_FIELD}, or make the observations smaller."
    return Fault("memory", text, _REPLAY_FIELD, fix)


def _check_leak(preset: Preset, played: PlayResult, free: int) -> Iterator[Fault]:
    """Report an environment that grows steadily enough to use up `free` bytes within the run."""
    growth = np.diff(played.memory_samples)
    if growth.size < 3 or growth.min() < MIN_LEAK_BYTES:
        return
    bytes_per_step = growth.min() / played.steps_between_samples
    if bytes_per_step * (preset.num_env_steps or ASSUMED_STEPS) > free:
        yield Fault(
            "memory",
            f"The environment's memory grew by {bytes_per_step / 1e3:,.0f} kB a step. At that rate "
            f"it runs out after about {free / bytes_per_step:,.0f} steps.",
            "env.level",
            "Fix the environment that env.level names: free on reset what an episode has kept.",
        )


def _gigabytes(count: float) -> str:
    return f"{count / 1e9:,.1f} GB"
