"""Functions for `EnvPool.ask` that keep what a game's step shows, since a reset may follow it."""

from dataclasses import dataclass, field

from coach.env_spec import Array
from coach.preprocessing.game_observer import GameObservation
from coach.simulator import Env
from coach.workers import drawing
from coach.workers.games.game_envs import game_inside


@dataclass(frozen=True)
class StepOutcome:
    """What came of one step of a game."""

    rewards: dict[int, float] = field(default_factory=dict)
    """By seat, for the agents that were given a turn."""
    final_view: Array | str | None = None
    """If the step ended the game: its picture, or else its rendering as text."""


class _StepWatcher:
    """A game's `on_step`, which keeps the outcome of the next step alone."""

    def __init__(self, env: Env, render: bool) -> None:
        self._env = env
        self.render = render
        self.outcome: StepOutcome | None = None

    def __call__(self, observation: GameObservation, is_over: bool) -> None:
        if self.outcome is None:
            rewards = {turn.seat: turn.reward for turn in observation.turns}
            self.outcome = StepOutcome(rewards, self._view() if is_over and self.render else None)

    def _view(self) -> Array | str | None:
        if not drawing.describe(self._env).draws:
            return drawing.draw_as_text(self._env)
        picture_or_problem = drawing.draw(self._env)
        return None if isinstance(picture_or_problem, str) else picture_or_problem


def watch_next_step(env: Env, render: bool) -> None:
    """Have a game keep its next step's outcome, with a final view if any caller has asked."""
    game = game_inside(env)
    assert game
    if isinstance(game.on_step, _StepWatcher) and game.on_step.outcome is None:
        render = render or game.on_step.render
    game.on_step = _StepWatcher(env, render)


def last_outcome(env: Env) -> StepOutcome:
    """The outcome of the step that was watched."""
    game = game_inside(env)
    if game and isinstance(game.on_step, _StepWatcher) and game.on_step.outcome:
        return game.on_step.outcome
    return StepOutcome()
