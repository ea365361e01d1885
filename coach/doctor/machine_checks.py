"""Judging whether this machine can carry a run."""

import os
import subprocess
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from coach import resources
from coach.doctor.findings import Fault, Note, Remark
from coach.doctor.random_play import PlayResult, resident_bytes
from coach.parameters import Preset
from coach.training.evaluator import DEFAULT_MOST_ENVS

if TYPE_CHECKING:
    from coach.agents import Agent

LEAST_LEAK = 10e6
"""Bytes in each quarter of the trial. Less may be a cache that is filling."""
USUAL_STEPS = 1_000_000
"""A run's length, where the preset gives none."""
_SECONDS_FOR_THE_DRIVER = 30
_COPIES_OF_WEIGHTS = 3
"""Gradients, and Adam's two moments."""


def judge_gpu() -> Iterator[Remark]:
    from coach.backend import GPUS

    if GPUS:
        yield Note("TensorFlow sees a GPU.")
    elif not (cards := _cards()):
        yield Note("No NVIDIA driver reports a GPU, so the network will run on the CPU.")
    else:
        fix = "Install CUDA's libraries: pip install \".[gpu]\" in Coach's checkout."
        if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
            fix = f"Unset CUDA_VISIBLE_DEVICES, which is {visible!r}. If that is not it: {fix}"
        yield Fault(
            "unseen-gpu",
            f"The driver reports {cards[0]}, but TensorFlow sees no GPU and would use the CPU.",
            "CUDA_VISIBLE_DEVICES" if visible is not None else ".[gpu]",
            f"{fix} With -v, TensorFlow says what it misses.",
        )


def _cards() -> list[str]:
    command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        answer = subprocess.run(
            command, capture_output=True, check=True, timeout=_SECONDS_FOR_THE_DRIVER
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return answer.stdout.decode(errors="replace").strip().splitlines()


def judge_memory(preset: Preset, trial: PlayResult, agent: "Agent") -> Iterator[Remark]:
    """The sum leaves out the network's activations, so it is a least need."""
    from coach.agents import PolicyOptimizationAgent
    from coach.agents.replay_schedule import ReplaySchedule

    total, workers = resources.total_memory(), preset.num_threads
    evaluating = min(preset.evaluation_envs or DEFAULT_MOST_ENVS, preset.evaluation_episodes)
    processes = workers + min(workers, evaluating) if workers > 1 else 0
    weights = 4 * agent.network.count_trainable()
    envs_field = "env.envs_per_worker" if preset.env.envs_per_worker > 1 else "num_threads"
    needs = [
        (resident_bytes() + _COPIES_OF_WEIGHTS * weights, "the learner", "agent.middleware_layers"),
        (processes * max(trial.process_bytes - trial.env_bytes, 0), "workers", "num_threads"),
        ((agent.envs + evaluating) * trial.env_bytes, "environments", envs_field),
    ]
    if isinstance(schedule := agent.schedule, ReplaySchedule):
        rows = _replay_rows(preset, trial) if schedule.plays else 0
        if rows > schedule.affordable:
            yield _capped(preset, rows, schedule.affordable, schedule.row_bytes)
        held = min(rows, schedule.affordable) * schedule.row_bytes
        needs.append((held, "the replay", "agent.num_transitions_in_experience_replay"))
    elif isinstance(agent, PolicyOptimizationAgent):
        needs.append((agent.bytes_needed(), "rollouts", "agent.num_consecutive_playing_steps"))

    needed, (most, user, field) = sum(need[0] for need in needs), max(needs)
    text = f"A run needs at least {_size(needed)}, and this machine has {_size(total)}."
    if needed > total:
        yield Fault(
            "memory", f"{text} {_size(most)} of that is for {user}.", field, f"Lower {field}."
        )
    else:
        yield Note(text)
        yield from _leak(preset, trial, total - needed)


def _replay_rows(preset: Preset, trial: PlayResult) -> int:
    """The transitions that the run would like to hold."""
    rows = preset.agent.num_transitions_in_experience_replay
    if rows is None:
        length = trial.steps / max(len(trial.lengths), 1)
        rows = round(preset.agent.num_episodes_in_experience_replay * length)
    budget = preset.num_env_steps
    return int(min(rows, budget or rows) if rows else budget or USUAL_STEPS)


def _capped(preset: Preset, rows: int, affordable: int, row_bytes: int) -> Remark:
    field = "agent.num_transitions_in_experience_replay"
    text = (
        f"A replay of {rows:,} transitions takes {_size(rows * row_bytes)}. It gets half of the "
        f"memory at most, which holds {affordable:,}."
    )
    if not preset.agent.num_transitions_in_experience_replay:  # the preset asks for no such number
        return Note(text)
    return Fault("memory", text, field, f"Lower {field}, or make the observations smaller.")


def _leak(preset: Preset, trial: PlayResult, free: int) -> Iterator[Fault]:
    growth = np.diff(trial.bytes_on_the_way)
    if growth.size < 3 or growth.min() < LEAST_LEAK:
        return
    each = growth.min() / trial.steps_between_weighings
    if each * (preset.num_env_steps or USUAL_STEPS) > free:
        yield Fault(
            "memory",
            f"The environment's memory grew by {each / 1e3:,.0f} kB a step. At that rate it runs "
            f"out after about {free / each:,.0f} steps.",
            "env.level",
            "Mend the environment that env.level names: free on reset what an episode has kept.",
        )


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB"
