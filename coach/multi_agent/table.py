"""Playing games: passing each seat's turns to the player that sits there."""

from collections.abc import Mapping, Sequence

import numpy as np

from coach.env_spec import Array, Arrays, Steps
from coach.game_spec import ACTING, COMPLETED, LEFT, REWARDS, TERMINATED, GameSpec
from coach.multi_agent.players import SeatPlayer
from coach.multi_agent.zero_sum import ZeroSumCheck
from coach.runs.episode_info import POLICY_RETURN
from coach.state import Stateful


class Seating(Stateful):
    """Who sits where. Here each seat always has the one player that may play it.

    A subclass may draw anew in `begin_episodes`. It must then declare `players` among its
    `episode_fields`.
    """

    def __init__(self, players: Sequence[SeatPlayer], games: int, seats: int) -> None:
        self.players = np.zeros((games, seats), int)
        """[games, seats] the index of the player in each seat."""
        for index, player in enumerate(players):
            self.players[:, player.seats.seats] = index

    def begin_round(self, first_episode: int) -> None:
        """Called before a round of an evaluation, with the number of its first episode."""

    def begin_episodes(self, games: Array) -> None:
        """Called when these games begin new episodes, before anyone acts in those."""


class GameTable(Stateful):
    """The players of some games. Training has one, and each round of an evaluation another.

    Args:
        players: by their policies' names, in the order by which `seating` counts them.
        opponents: further players, which `seating` counts after those. Their returns are not
            reported.
    """

    checkpoint_fields = {"players": "players", "seating": "seating"}
    episode_fields = {"returns": "_returns", "agents": "_num_agents"}

    def __init__(
        self,
        spec: GameSpec,
        players: Mapping[str, SeatPlayer],
        seating: Seating,
        opponents: Mapping[str, SeatPlayer] | None = None,
    ) -> None:
        self.players = {**players, **(opponents or {})}
        self._policy_names = list(players)
        self.seating = seating
        self.sums = ZeroSumCheck()
        self._action_size = spec.action_size
        self._returns = np.zeros(seating.players.shape)
        """[games, seats] what each seat's agents have earned in the current episode."""
        self._num_agents = np.zeros(seating.players.shape, int)
        """[games, seats] how many have left each seat in it. At its end, that is all who played."""

    def act(self, games: Array, observations: Arrays) -> Array:
        """Return the [B, action_size] actions of these games. Seats that do not act get zeros."""
        actions = np.zeros((len(games), self._action_size), np.float32)
        acting = np.where(observations[ACTING], self.seating.players[games], -1)
        for index, player in enumerate(self.players.values()):
            seats = player.seats
            indices, positions = (acting[:, seats.seats] == index).nonzero()
            if indices.size:
                rows = seats.rows(games[indices], positions)
                chosen = player.act(rows, seats.inputs(observations, indices, positions))
                actions[indices[:, np.newaxis], seats.action_columns[positions]] = chosen
        return actions

    def observe(self, steps: Steps) -> None:
        """Give each player its complete transitions.

        Where an episode has ended, each policy's return is added to `steps.episode_infos`.
        """
        games, observations = steps.envs, steps.observations
        seated = self.seating.players[games]
        completed = np.where(observations[COMPLETED], seated, -1)
        for index, player in enumerate(self.players.values()):
            player.observe_games(steps, seated == index)
            seats = player.seats
            indices, positions = (completed[:, seats.seats] == index).nonzero()
            if indices.size:
                where = indices, seats.seats[positions]
                own_steps = Steps(
                    seats.rows(games[indices], positions),
                    seats.inputs(observations, indices, positions),
                    observations[REWARDS][where],
                    observations[TERMINATED][where],
                    observations[LEFT][where],
                )
                player.observe(own_steps)
        self._returns[games] += observations[REWARDS]
        self._num_agents[games] += observations[LEFT]
        if np.count_nonzero(steps.done):
            for game in games[steps.done].tolist():
                info = steps.episode_infos.get(game, {})
                steps.episode_infos[game] = self.episode_entries(game) | info
            self.sums.add_episodes(self._returns[games[steps.done]])
            self._begin_episodes(games[steps.done])

    def cut_episodes(self, games: Array) -> None:
        """Give up the current episodes of these games. Begun transitions are dropped."""
        for player in self.players.values():
            player.cut_episodes(player.seats.all_rows(games))
        self._begin_episodes(games)

    def episode_entries(self, game: int) -> dict[str, float]:
        """Called once as an episode ends: the mean return of each policy that had agents in it."""
        seated, count = self.seating.players[game], len(self.players)
        totals = np.bincount(seated, self._returns[game], count).tolist()
        agents = np.bincount(seated, self._num_agents[game], count).tolist()
        return {
            POLICY_RETURN + name: totals[index] / agents[index]
            for index, name in enumerate(self._policy_names)
            if agents[index]
        }

    def _begin_episodes(self, games: Array) -> None:
        self._returns[games] = 0
        self._num_agents[games] = 0
        self.seating.begin_episodes(games)


class TableActor:
    """A table whose players do not learn, in the place of an evaluation's `Actor`."""

    def __init__(self, table: GameTable) -> None:
        self.table = table

    def act(self, envs: Array, observations: Arrays) -> Arrays:
        return {"action": self.table.act(envs, observations)}
