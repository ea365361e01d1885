"""Playing trials one after another in one environment, and filming those that fail."""

import copy
import dataclasses
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from coach.benchmark.report import RouteResult
from coach.benchmark.suite import Suite, Trial, TrialEnv
from coach.demonstrations import Moment, Player
from coach.demonstrations.recorder import environment_errors
from coach.errors import InputError
from coach.parameters import EnvironmentParameters
from coach.workers.env_groups import SingleEnvs, find_simulator
from coach.workers.seeds import separate_global_generators

_PLACE = "the benchmark"


@dataclass(frozen=True)
class TrialSetup:
    """All that a worker needs to play trials."""

    suite: Suite
    env: EnvironmentParameters
    player: Player
    films: Path | None
    """The folder for the films of failures."""


def play_trials(
    setup: TrialSetup, worker: int, numbers: Iterable[int], on_step: Callable[[], None]
) -> Iterator[tuple[int, RouteResult]]:
    """Play the trials with these indices, and yield each index with its result.

    Args:
        worker: the environment's index, which chooses its server.
        on_step: called after each step, to show that nothing hangs.
    """
    parameters = copy.copy(setup.env)
    parameters.wrappers = [*parameters.wrappers, setup.suite.wrap]
    simulator = find_simulator(parameters)
    with ExitStack() as cleanup:
        with environment_errors(_PLACE):
            group = SingleEnvs(simulator, range(worker, worker + 1), cleanup)
        cleanup.callback(setup.player.close)
        setup.player.open(simulator, group.envs[0])
        for number in numbers:
            with separate_global_generators(setup.suite.trials[number].seed):
                result = _play_trial(setup, group, number, on_step)
            yield number, result


def _play_trial(
    setup: TrialSetup, group: SingleEnvs, number: int, on_step: Callable[[], None]
) -> RouteResult:
    env = group.envs[0]
    assert isinstance(env, TrialEnv)
    trial = setup.suite.trials[number]
    env.trial = trial
    steps = _episode_steps(group, setup.player, trial.seed)
    if setup.films is None:
        for _ in steps:
            on_step()
        return env.result()

    from coach.visualization.mp4 import Mp4

    # A server does not repeat an episode, so each is filmed before it is known to fail.
    steps_per_second = env.metadata["render_fps"] / setup.env.frame_skip
    with tempfile.TemporaryDirectory() as scratch, closing(Mp4(Path(scratch, "film"))) as film:
        for _ in steps:
            film.add(env.render(), steps_per_second)  # type: ignore[arg-type]
            on_step()
        result = env.result()
        if result.success:
            return result
        path = setup.films / _film_name(number, trial)
        film.write(path)
    return dataclasses.replace(result, film=str(path))


def _episode_steps(group: SingleEnvs, player: Player, seed: int) -> Iterator[None]:
    """Play one episode, and yield after each step."""
    with environment_errors(_PLACE):
        moment = Moment(*group.reset(0, seed), score=0.0)
    player.begin(seed)
    done = False
    while not done:
        move = player.act(moment)
        if move is None:
            raise InputError(f"The driver {player.name} gave no action in the middle of a route.")
        with environment_errors(_PLACE):
            observation, reward, terminated, truncated, info = group.step(0, move.driven)
        moment = Moment(observation, info, moment.score + reward)
        done = terminated or truncated
        yield


def _film_name(number: int, trial: Trial) -> str:
    """A name that is unique by its number, and safe whatever a route file calls its routes."""
    words = f"{number:03}-{trial.town}-{trial.task}-{trial.weather}-route-{trial.route}"
    return re.sub(r"[^\w-]", "_", words, flags=re.ASCII)[:200] + ".mp4"
