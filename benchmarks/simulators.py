"""How fast each simulator steps inside Coach, as a share of its speed when used directly.

    python benchmarks/simulators.py [--seconds 6] [NAME ...]

Three loops take random actions in 16 environments, in short alternating turns:

- bare: the simulator's own interface, with the same preprocessing in a few lines of NumPy;
- adapter: Coach's adapter, seeded for each episode, with those same lines;
- worker: the adapter inside Coach's worker, which preprocesses, decodes actions and keeps books.
"""

import argparse
import contextlib
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import cv2
import gymnasium
import numpy as np

from coach.errors import InputError
from coach.parameters import Atari, Doom, EnvironmentParameters, GymVectorObservation, Procgen
from coach.workers.env_groups import find_simulator
from coach.workers.seeds import SeedStream
from coach.workers.shared_buffers import SharedBuffers
from coach.workers.worker import Worker, WorkerConfig

ENVS = 16
TURNS = 30
Step = Callable[[], None]
"""Steps every environment once."""

random = np.random.default_rng(0)


def unchanged(observation: Any) -> Any:
    return observation


def shrink_atari(frame: Any) -> Any:
    return cv2.resize(frame, (84, 84), interpolation=cv2.INTER_AREA)


def shrink_doom(frame: Any) -> Any:
    small = cv2.resize(frame, (76, 60), interpolation=cv2.INTER_LINEAR)
    return cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)


def bare_atari(level: str) -> Any:
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    game = gymnasium.make(level, frameskip=1, obs_type="grayscale", disable_env_checker=True)
    return gymnasium.wrappers.AtariPreprocessing(game)


def bare_gymnasium(level: str) -> Any:
    return gymnasium.make(level, disable_env_checker=True)


class BareDoom:
    """ViZDoom's own interface, drawing what Coach has it draw."""

    def __init__(self, level: str) -> None:
        import vizdoom

        self.game = game = vizdoom.DoomGame()
        game.load_config(f"{vizdoom.scenarios_path}/{level}.cfg")
        game.set_config("screen_resolution = RES_160X120\nscreen_format = RGB24")
        game.set_config("render_decals = false\nrender_particles = false\nwindow_visible = false")
        game.init()
        self.presses = np.eye(game.get_available_buttons_size() + 1)[:, 1:].tolist()
        self.action_space: Any = gymnasium.spaces.Discrete(len(self.presses))
        self.close = game.close

    def reset(self, seed: None = None) -> Any:
        self.game.new_episode()
        self.frame = self.game.get_state().screen_buffer
        return shrink_doom(self.frame), {}

    def step(self, action: int) -> Any:
        reward = self.game.make_action(self.presses[action], 4)
        if not (ended := self.game.is_episode_finished()):
            self.frame = self.game.get_state().screen_buffer
        return shrink_doom(self.frame), reward, ended, False, {}


@dataclass(frozen=True)
class Case:
    kind: type[EnvironmentParameters]
    level: str
    bare: Callable[[str], Any] = bare_gymnasium
    shrink: Callable[[Any], Any] = unchanged
    interpolation: str = "bilinear"

    def parameters(self) -> EnvironmentParameters:
        parameters = self.kind()
        parameters.level = self.level
        return parameters


CASES = {
    "pong": Case(Atari, "ALE/Pong-v5", bare_atari, shrink_atari, "area"),
    "breakout": Case(Atari, "BreakoutNoFrameskip-v4", bare_atari, shrink_atari, "area"),
    "doom": Case(Doom, "basic", BareDoom, shrink_doom),
    "miner": Case(Procgen, "miner"),
    "hopper": Case(GymVectorObservation, "Hopper-v5"),
    "pendulum": Case(GymVectorObservation, "InvertedPendulum-v5"),
    "walker": Case(GymVectorObservation, "BipedalWalker-v3"),
    "lander": Case(GymVectorObservation, "LunarLander-v3"),
}


def draw_actions(space: Any) -> Any:
    if isinstance(space, gymnasium.spaces.Discrete):
        return random.integers(space.n, size=ENVS)
    return random.uniform(space.low, space.high, (ENVS, *space.shape)).astype(space.dtype)


def one_by_one(envs: list[Any], case: Case, seeded: bool, closing: ExitStack) -> Step:
    seeds = itertools.count() if seeded else itertools.repeat(None)
    shrink = case.shrink if seeded else unchanged  # The bare environments shrink their own.
    for env in envs:
        closing.callback(env.close)
    first = np.array([shrink(env.reset(seed=next(seeds))[0]) for env in envs])
    stacks = np.repeat(first[..., np.newaxis], case.kind.observation_stack_size, axis=-1)

    def step() -> None:
        for env, stack, action in zip(
            envs, stacks, draw_actions(envs[0].action_space), strict=True
        ):
            observation, _, terminated, truncated, _ = env.step(action)
            if stack.shape[-1] > 1:
                stack.reshape(-1)[:-1] = stack.reshape(-1)[1:]
            stack[..., -1] = shrink(observation)
            if terminated or truncated:
                stack[...] = shrink(env.reset(seed=next(seeds))[0])[..., np.newaxis]

    return step


def as_a_batch(batch: Any) -> Step:
    frames = batch.reset()[0].copy()

    def step() -> None:
        frames[...] = batch.step(draw_actions(batch.single_action_space))[0]

    return step


def bare_loop(case: Case, closing: ExitStack) -> Step:
    if case.kind is Procgen:
        import envpool

        task = f"{case.level.title()}Easy-v0"
        pool = envpool.make_gymnasium(task, num_envs=ENVS, num_threads=1, channel_first=False)
        return as_a_batch(pool)
    return one_by_one([case.bare(case.level) for _ in range(ENVS)], case, False, closing)


def adapter_loop(case: Case, closing: ExitStack) -> Step:
    simulator = find_simulator(case.parameters())
    batch = simulator.make_batch(ENVS, seed=0)
    if batch and not hasattr(batch, "begin"):
        return as_a_batch(batch)
    return one_by_one([simulator.make(index) for index in range(ENVS)], case, True, closing)


def worker_loop(case: Case, closing: ExitStack) -> Step:
    worker = Worker()
    closing.callback(worker.close)
    job = WorkerConfig(case.parameters(), case.interpolation, seed=0, indices=range(ENVS))
    env_spec = worker.start(job, SeedStream(), [0] * ENVS).env_spec
    buffers = SharedBuffers(env_spec, ENVS)
    worker.attach(buffers)
    buffers.acting[:] = True

    def step() -> None:
        if env_spec.discrete_sizes:
            buffers.actions[:, 0] = random.integers(env_spec.discrete_sizes[0], size=ENVS)
        else:
            buffers.actions[:] = random.uniform(-1, 1, buffers.actions.shape)
        worker.step()

    return step


def steps_per_second(step: Step, seconds: float) -> float:
    start, rounds = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        step()
        rounds += 1
    return ENVS * rounds / elapsed


def measure(case: Case, seconds: float) -> str:
    """A row of the table. Each share is the median over the turns."""
    with ExitStack() as closing:
        # The adapter comes first: it loads Qt for Procgen, and explains what is missing.
        loops = [build(case, closing) for build in (adapter_loop, worker_loop, bare_loop)]
        turn = seconds / TURNS / len(loops)
        rates = np.array([[steps_per_second(loop, turn) for loop in loops] for _ in range(TURNS)])
    adapter, worker = np.median(rates[:, :2] / rates[:, 2:], axis=0)
    bare = statistics.median(rates[:, 2])
    return f"| {case.level} | {bare:,.0f} | {adapter:.0%} | {worker:.0%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--seconds", type=float, default=6, help="time for each simulator")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(CASES):
        parser.error(f"unknown: {', '.join(unknown)}. Choose from {', '.join(CASES)}.")
    print("| Level | Bare, steps/s | Adapter | Worker |\n|---|---|---|---|")
    # The bare ViZDoom engine writes into the working directory.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in arguments.names or CASES:
            try:
                print(measure(CASES[name], arguments.seconds), flush=True)
            except InputError as error:
                print(f"| {CASES[name].level} | skipped: {error} | | |")


if __name__ == "__main__":
    main()
