"""Stepping a game of several agents with random actions, and measuring each agent's part in it."""

import itertools
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from coach.doctor.findings import Fault
from coach.doctor.game_rules import WatchedGame
from coach.doctor.observation_stats import ObservationStats
from coach.env_spec import MASK, Array
from coach.errors import InputError
from coach.exploration.policies import random_actions
from coach.game_spec import group_key
from coach.preprocessing.game_interface import GameInterface
from coach.preprocessing.game_observer import GameObservation, GameObserver
from coach.preprocessing.spaces import leaves
from coach.workers.games.game_envs import GameEnvs, game_inside
from coach.workers.seeds import SeedStream

if TYPE_CHECKING:
    from coach.doctor.random_play import PlayConfig, PlayResult


@dataclass
class GameRecord:
    """What a game's agents saw, did and earned in random play. Agents count by their seats."""

    interface: GameInterface
    observation_stats: list[list[ObservationStats]]
    """For each group of seats with equal spaces."""
    rewards: list[list[float]]
    """For each seat, the reward of each of its transitions."""
    faults: dict[str, Fault] = field(default_factory=dict)
    """Those that were seen as they happened, by their kinds."""
    warnings: dict[str, str] = field(default_factory=dict)
    """What a run would warn of, by topic: rewards that reach no agent, or reach one twice."""
    actions: Counter[int] = field(default_factory=Counter)
    """How often each seat has acted."""
    present_at_reset: Counter[int] = field(default_factory=Counter)
    """In how many episodes each seat's agent was there from the start."""
    num_truncations: int = 0
    largest_state: float = 0.0
    """The largest size of a value in `state()`, if that was asked for. It may be NaN."""


class GamePlayer:
    """Takes random legal actions for all agents of one game, with a run's preprocessing."""

    def __init__(
        self,
        config: "PlayConfig",
        played: "PlayResult",
        games: GameEnvs,
        heartbeat: Callable[[int], None],
    ) -> None:
        self._config = config
        self._played = played
        self._games = games
        self._heartbeat = heartbeat
        (_, state), _ = games.reset(0, config.seed)  # only a reset shows masks and the state
        self._interface = games.interface()
        state_size = 0 if state is None else state.size
        self._observer = GameObserver(self._interface, config.env, config.interpolation, state_size)
        played.env_spec = self._spec = self._observer.env_spec
        self._inputs = self._spec.blank_observations(1)
        self._group_of = [self._spec.locate(seat)[0] for seat in range(self._spec.num_seats)]
        env = game_inside(games.envs[0])
        assert env
        self._env = env
        self._faults: dict[str, Fault] = {}
        env.game = WatchedGame(env.game, self._faults)

    def play(self, played: "PlayResult") -> Iterator[int]:
        """Play endlessly into `played`, and yield a checksum of each reset and step."""
        played.game = record = self._new_record()
        random = np.random.default_rng(self._config.seed)
        for episode in itertools.count():
            observation, _ = self._games.reset(0, SeedStream().seed(self._config.seed, 0, episode))
            present = set(map(str, self._env.game.agents))
            names = enumerate(self._interface.agents)
            record.present_at_reset.update(seat for seat, name in names if name in present)
            yield self._observe(played, record, observation, is_first=True)
            done = False
            first = played.steps
            while not done:
                record.actions.update(turn.seat for turn in observation.turns if not turn.has_left)
                actions = self._observer.codec.decode(self._random_row(random))[0]
                start = time.perf_counter()
                observation, reward, done, _, _ = self._games.step(0, actions)
                played.seconds += time.perf_counter() - start
                played.rewards.append(reward)
                if done:
                    played.lengths.append(played.steps - first)
                yield self._observe(played, record, observation, is_first=False)

    def _new_record(self) -> GameRecord:
        game = self._interface
        stats = [
            [
                ObservationStats(*leaf)
                for leaf in leaves(game.seats[seats[0]].observation_space, "observation")
            ]
            for seats in game.groups()
        ]
        rewards: list[list[float]] = [[] for _ in game.seats]
        return GameRecord(game, stats, rewards, self._faults, self._games.warnings)

    def _random_row(self, random: np.random.Generator) -> Array:
        """[1, action_size] a legal action for each seat. That of one without a turn is not used."""
        parts = []
        for index, group in enumerate(self._spec.groups):
            masks = self._inputs.get(group_key(MASK, index))
            legal = None if masks is None else masks[0]
            parts.append(random_actions(group.env_spec, len(group.seats), legal, random).ravel())
        return np.concatenate(parts)[np.newaxis]

    def _observe(
        self, played: "PlayResult", record: GameRecord, seen: GameObservation, *, is_first: bool
    ) -> int:
        """Record and preprocess the agents' turns, and return their checksum."""
        self._heartbeat(self._played.steps)
        digest = 0
        for turn in seen.turns:
            if not turn.is_first or turn.has_left:
                record.rewards[turn.seat].append(turn.reward)
            if turn.has_left and not turn.terminated:
                record.num_truncations += 1
            digest = zlib.crc32(np.array([turn.seat, turn.reward, turn.has_left]).tobytes(), digest)
            if turn.observation is not None:
                for stats in record.observation_stats[self._group_of[turn.seat]]:
                    values = stats.update(turn.observation, played.steps)
                    digest = zlib.crc32(values.tobytes(), digest)
        if seen.state is not None:
            if seen.state.size != self._spec.state_size:
                raise InputError(
                    f"state() gave {seen.state.size} values, and at first {self._spec.state_size}."
                )
            record.largest_state = float(np.abs(seen.state).max(initial=record.largest_state))
        with np.errstate(all="ignore"):  # the statistics have already recorded any overflow
            if is_first:
                self._observer.start(seen, {}, self._inputs, 0)
            else:
                self._observer.advance(seen, {}, False, self._inputs, 0)
        return digest
