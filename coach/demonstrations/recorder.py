"""Playing episodes into a new dataset."""

import itertools
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coach.catalog import PresetLike, find_preset
from coach.console.formats import counted
from coach.demonstrations import layout
from coach.demonstrations.players import FunctionPlayer, Moment, Move, Player
from coach.demonstrations.progress import Say, progress
from coach.demonstrations.row_encoder import RowEncoder
from coach.demonstrations.writer import DatasetWriter, require_vacant
from coach.errors import CoachError, InputError
from coach.parameters.encoding import encode
from coach.parameters.validation import validate
from coach.workers.boundary.failures import explain_failure
from coach.workers.boundary.process import current_folder, enter_folder
from coach.workers.env_groups import SingleEnvs, find_simulator
from coach.workers.seeds import derive_seed, seed_global_generators

_SEED_STREAM = 2**31
"""A seed stream that no run uses, so that no evaluation repeats a recorded episode."""


@dataclass(frozen=True)
class Recording:
    """The result of `record` or `play`. If no step was played, no dataset was written."""

    path: Path
    """The dataset's folder."""
    lengths: list[int]
    """The steps of each episode."""
    returns: list[float]
    """The raw return of each episode."""
    seed: int
    """The seed that repeats this recording."""

    def __str__(self) -> str:
        if not self.lengths:
            return "No step was played, so nothing was recorded."
        return (
            f"Recorded {counted(sum(self.lengths), 'step')} in "
            f"{counted(len(self.lengths), 'episode')}, with a mean return of "
            f"{sum(self.returns) / len(self.returns):,.6g}. Dataset: {self.path}"
        )


def record(
    preset: PresetLike,
    path: layout.DatasetPath,
    player: Player | Callable[[Any], Any],
    *,
    episodes: int | None = None,
    steps: int | None = None,
    episode_steps: int | None = None,
    seed: int | None = None,
    say: Say | None = None,
    stop: Callable[[], bool] = lambda: False,
    keep_unfinished: bool = True,
) -> Recording:
    """Record `player` in the preset's environment, until a limit or the player ends it.

    Args:
        preset: a shipped preset's name, `file.py:Class`, a class or an instance.
        path: the dataset's folder, which must be new or empty.
        player: a `Player`, or a function from a raw observation to an action.
        episodes: stop after this many episodes.
        steps: stop after this many steps, and cut the last episode there.
        episode_steps: cut each episode after this many steps.
        seed: makes the episodes repeat. By default the preset's, or else a random one.
        say: is called with each line of progress. Without it nothing is shown.
        stop: is called after each step, and ends the recording by returning True.
        keep_unfinished: whether to save what was recorded before Ctrl-C or a failure.

    Returns:
        The dataset's path, and the length and return of each episode.

    Raises:
        InputError: if the folder is taken, or an action lies outside the action space.
        RunError: if the environment fails, or the dataset cannot be written.
    """
    limits = {"episodes": episodes, "steps": steps, "episode_steps": episode_steps}
    for name, limit in limits.items():
        if limit is not None and limit < 1:
            raise InputError(f"A recording's {name} must be at least 1, not {limit}.")
    chosen = find_preset(preset)
    if seed is not None:
        chosen.seed = seed
    elif chosen.seed is None:
        chosen.seed = secrets.randbits(31)
    chosen = validate(chosen)
    folder = layout.dataset_folder(path)
    seed = chosen.seed or 0
    player = player if isinstance(player, Player) else FunctionPlayer(player)
    require_vacant(folder)
    simulator = find_simulator(chosen.env)
    facts = {"simulator": simulator.name, "level": encode(chosen.env.level), "seed": seed}
    facts["frame_skip"] = chosen.env.frame_skip

    with ExitStack() as stack:
        seed_global_generators(derive_seed(seed, _SEED_STREAM))
        with environment_errors():
            group = SingleEnvs(simulator, range(1), stack)
        stack.callback(player.close)
        player.open(simulator, group.envs[0])
        recorder = _Recorder(group, player, folder)
        writer = stack.enter_context(closing(recorder.writer))
        finished = False
        try:
            with progress(say, episodes, steps) as show:
                for steps_done in itertools.islice(
                    recorder.play(seed, episodes, episode_steps), steps
                ):
                    show(len(writer.lengths), steps_done)
                    if stop():
                        break
            finished = True
        finally:
            if finished or keep_unfinished:
                writer.end()
                returns = recorder.returns[: len(writer.lengths)]
                recording = Recording(folder, writer.lengths, returns, seed)
                if writer.lengths:
                    writer.publish(player.name, facts)
                if say and (finished or writer.lengths):
                    say(str(recording))
    return recording


class _Recorder:
    """Steps one environment with a player's actions, and writes each step to the dataset."""

    def __init__(self, group: SingleEnvs, player: Player, folder: Path) -> None:
        self._group = group
        self._player = player
        self._rows = RowEncoder(group.observation_space, group.action_space)
        self.writer = DatasetWriter(folder, group.observation_space, group.action_space)
        self.returns: list[float] = []

    def play(self, seed: int, episodes: int | None, episode_steps: int | None) -> Iterator[int]:
        """Play episodes, and yield the total number of steps after each step."""
        total_steps = 0
        for episode in _count_up_to(episodes):
            moment = self._begin(derive_seed(seed, _SEED_STREAM, episode))
            for _ in _count_up_to(episode_steps):
                move = self._player.act(moment)
                if move is None:
                    return
                moment, done = self._step(move, moment.score)
                total_steps += 1
                yield total_steps
                if done:
                    break
            self.writer.end()

    def _step(self, move: Move, score: float) -> tuple[Moment, bool]:
        """Execute and write one move. Returns the next state, and whether the episode is over."""
        self._rows.check(move)
        with environment_errors():
            result = self._group.step(0, move.driven)
        observation, reward, terminated, truncated, info = result
        done = bool(terminated or truncated)
        moment = Moment(observation, info, score + reward)
        state = self._rows.state(moment, move.driven, done)
        state |= self._rows.probability(self._player.action_probability)
        self.writer.add(self._rows.step(move.action, reward, terminated, truncated), state)
        self.returns[-1] = moment.score
        return moment, done

    def _begin(self, seed: int) -> Moment:
        with environment_errors():
            moment = Moment(*self._group.reset(0, seed), score=0.0)
        self._player.begin(seed)
        self.writer.begin(seed, self._rows.first(moment))
        self.returns.append(0.0)
        return moment


def _count_up_to(limit: int | None) -> Iterable[int]:
    """`range(limit)`, or an endless count if there is no limit."""
    return itertools.count() if limit is None else range(limit)


@contextmanager
def environment_errors(where: str = "the recording") -> Iterator[None]:
    """Report an exception in the block as a failure of the user's environment."""
    home = current_folder()
    try:
        yield
    except CoachError:
        raise
    except (Exception, SystemExit) as error:
        raise explain_failure(where, error) from error
    finally:
        enter_folder(home)  # the dataset's path may be relative
