"""Playing episodes into a new dataset."""

import itertools
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coach.catalog import PresetLike, find_preset
from coach.demonstrations import layout
from coach.demonstrations.players import FunctionPlayer, Moment, Player
from coach.demonstrations.progress import Say, counted, progress
from coach.demonstrations.row_encoder import RowEncoder
from coach.demonstrations.writer import DatasetWriter, require_vacant
from coach.errors import CoachError, InputError
from coach.parameters.encoding import encode
from coach.parameters.validation import validate
from coach.workers.env_groups import SingleEnvs, find_simulator
from coach.workers.seeds import derive_seed, seed_global_generators
from coach.workers.transports import environment_failure

_STREAM = 2**31
"""Apart from the streams of a run, so that no evaluation repeats a recorded episode."""


@dataclass(frozen=True)
class Recording:
    """What `record` did. With no steps, there is no dataset."""

    path: Path
    lengths: list[int]
    returns: list[float]
    seed: int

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
    """Record `player` in the preset's environment, until a limit is reached or it gives up.

    Args:
        preset: a shipped preset's name, `file.py:Class`, a class or an instance.
        path: the dataset's folder, which must be new or empty.
        player: a `Player`, or a function from a raw observation to an action.
        episodes: stop after this many episodes.
        steps: stop after this many steps, and cut the last episode there.
        episode_steps: cut each episode after this many steps.
        seed: makes the episodes repeat. By default the preset's, or else a random one.
        say: takes each line of progress. Without it nothing is shown.
        stop: asked before each step, whether to stop there.
        keep_unfinished: whether to keep what was recorded before Ctrl-C or a failure.
    """
    limits = {"episodes": episodes, "steps": steps, "episode_steps": episode_steps}
    for name, limit in limits.items():
        if limit is not None and limit < 1:
            raise InputError(f"A recording's {name} must be at least 1, not {limit}.")
    chosen = find_preset(preset)
    chosen.seed = next(
        each for each in (seed, chosen.seed, secrets.randbits(31)) if each is not None
    )
    chosen, folder = validate(chosen), layout.dataset_folder(path)
    seed = chosen.seed or 0
    player = player if isinstance(player, Player) else FunctionPlayer(player)
    require_vacant(folder)
    simulator = find_simulator(chosen.env)
    facts = {"simulator": simulator.name, "level": encode(chosen.env.level), "seed": seed}
    facts["frame_skip"] = chosen.env.frame_skip

    with ExitStack() as stack:
        seed_global_generators(derive_seed(seed, _STREAM))
        with blaming_the_environment():
            group = SingleEnvs(simulator, range(1), stack)
        stack.enter_context(closing(player)).open(simulator, group.envs[0])
        session = _Recorder(group, player, folder)
        writer = stack.enter_context(closing(session.writer))
        finished = False
        try:
            with progress(say, episodes, steps) as show:
                for done in itertools.islice(session.play(seed, episodes, episode_steps), steps):
                    show(len(writer.lengths), done)
                    if stop():
                        break
            finished = True
        finally:
            if finished or keep_unfinished:
                writer.end()
                returns = session.returns[: len(writer.lengths)]
                recording = Recording(folder, writer.lengths, returns, seed)
                if writer.lengths:
                    writer.publish(player.name, facts)
                if say and (finished or writer.lengths):
                    say(str(recording))
    return recording


class _Recorder:
    def __init__(self, group: SingleEnvs, player: Player, folder: Path) -> None:
        self._group, self._player = group, player
        self._rows = RowEncoder(group.observation_space, group.action_space)
        self.writer = DatasetWriter(folder, group.observation_space, group.action_space)
        self.returns: list[float] = []

    def play(self, seed: int, episodes: int | None, episode_steps: int | None) -> Iterator[int]:
        """Yields the number of steps so far, after each."""
        done = itertools.count(1)
        for episode in itertools.islice(itertools.count(), episodes):
            moment = self._begin(derive_seed(seed, _STREAM, episode))
            for _ in itertools.islice(itertools.count(), episode_steps):
                if (move := self._player.act(moment)) is None:
                    return
                self._rows.check(move)
                with blaming_the_environment():
                    ((observation, reward, *ends, info),) = self._group.step([0], [move.driven])
                moment = Moment(observation, info, moment.score + reward)
                self.writer.add(
                    self._rows.step(move.action, reward, *ends),
                    self._rows.state(moment, move.driven, any(ends)),
                )
                self.returns[-1] = moment.score
                yield next(done)
                if any(ends):
                    break
            self.writer.end()

    def _begin(self, seed: int) -> Moment:
        with blaming_the_environment():
            moment = Moment(*self._group.reset(0, seed), score=0.0)
        self._player.begin(seed)
        self.writer.begin(seed, self._rows.first(moment))
        self.returns.append(0.0)
        return moment


@contextmanager
def blaming_the_environment() -> Iterator[None]:
    try:
        yield
    except CoachError:
        raise
    except Exception as error:
        raise environment_failure("the recording", error) from error
