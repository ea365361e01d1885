"""A worker's games."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium

from coach.env_spec import MASK
from coach.errors import InputError
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.game_interface import GameInterface
from coach.preprocessing.game_observer import GameObservation
from coach.preprocessing.interface import Interface, has_mask_entry
from coach.preprocessing.observer import Info
from coach.preprocessing.spaces import Space, left_out_notices, usable_space
from coach.simulator import Env, Simulator
from coach.workers.boundary.bounds import check_sample
from coach.workers.boundary.masks import unfit_entry_notices
from coach.workers.boundary.results import StepResult
from coach.workers.env_groups import own_frame_skip, own_most_no_ops
from coach.workers.games.game_env import GameEnv, TurnBasedGame


def game_inside(env: Env) -> GameEnv | None:
    """The game that one of `make_envs`' environments is, or None if it has one agent."""
    while isinstance(env, gymnasium.Wrapper):
        env = env.env
    return env if isinstance(env, GameEnv) else None


class GameEnvs:
    """Takes the place of `SingleEnvs`, for the `envs` that are games.

    Args:
        with_state: add the `state()` to the observations, if the game has one.
        warns: report the first game's mistakes in rewards. All others would say the same.
    """

    seeds_each_episode = True

    def __init__(
        self, simulator: Simulator, envs: list[Env], *, with_state: bool, warns: bool = True
    ) -> None:
        if own_frame_skip(simulator) > 1 or own_most_no_ops(simulator):
            raise InputError(
                "A game's agents act in every step, so env.frame_skip must be 1, and "
                "env.random_initialization_steps 0. GymVectorObservation has them so."
            )
        self.envs = envs
        self.warnings: dict[str, str] = {}
        self.notices: list[str] = []
        self._label_images = simulator.label_images
        self._games = [game for env in envs if (game := game_inside(env))]
        for game in self._games:
            game.gives_state = with_state
        if warns:
            self._games[0].warn = functools.partial(self.warnings.setdefault, "rewards")

    def reset_all(self, seeds: Sequence[int]) -> Iterator[tuple[Any, Info]]:
        for slot, seed in enumerate(seeds):
            yield self.reset(slot, seed)

    def reset(self, slot: int, seed: int) -> tuple[Any, Info]:
        return self.envs[slot].reset(seed=seed)

    def step(self, slot: int, action: Any) -> StepResult:
        return self.envs[slot].step(action)  # type: ignore[return-value]

    def interface(self) -> GameInterface:
        """The agents and their spaces. Only after a reset is it known whether they have masks."""
        game = self._games[0]
        seats = []
        for name, spaces in zip(game.seats.names, game.seats.spaces, strict=True):
            try:
                seats.append(self._seat_interface(*spaces, game.has_masks_in_info))
            except InputError as error:
                raise InputError(f"For the agent {name!r}: {error}") from None
        return GameInterface.of(
            game.seats.names,
            seats,
            is_turn_based=isinstance(game, TurnBasedGame),
            is_anonymous=game.seats.is_anonymous,
        )

    def _seat_interface(self, observations: Space, actions: Space, in_info: bool) -> Interface:
        usable = usable_space(observations)
        codec = ActionCodec(actions)
        for notice in left_out_notices(observations) + unfit_entry_notices(usable, codec):
            if notice not in self.notices:
                self.notices.append(notice)
        in_info = in_info and bool(codec.choices)
        in_observation = not in_info and bool(has_mask_entry(usable, codec))
        is_one_array = in_observation and usable[MASK].shape is not None  # type: ignore[index]
        return Interface(
            usable, actions, in_info or in_observation, self._label_images, is_one_array
        )

    def check_sample(self, observation: GameObservation) -> str | None:
        """Return a warning if what an agent sees lies outside its space."""
        seats = self._games[0].seats
        for seat, seen, *_, has_left in observation[0]:
            if seen is None or has_left:
                continue
            if warning := check_sample(seats.spaces[seat][0], seen):
                return f"For the agent {seats.names[seat]!r}: {warning}"
        return None
