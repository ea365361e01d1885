"""What a game's agents see, do and earn, for films and the live window."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from coach.env_spec import Array, Arrays
from coach.game_spec import ACTING, GameSpec, group_key
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.game_interface import GameInterface
from coach.preprocessing.game_observer import GameCodec
from coach.preprocessing.spaces import Space, leaves, pick
from coach.visualization.readout import PolicyOutputs, input_columns
from coach.visualization.scene import Scene, StepLog
from coach.visualization.watcher import Ending
from coach.workers import drawing
from coach.workers.games.watching import StepOutcome, last_outcome, watch_next_step
from coach.workers.pool import EnvPool

if TYPE_CHECKING:
    from coach.visualization.panels import InputPanel

MOST_TRACED_AGENTS = 32
_MOST_NUMBERS = 8
"""Of one action, in a trace."""
_FIRST_ENV = np.zeros(1, int)


class GameScene(Scene):
    """The scene of a game. It also shows how an episode ends, as with the winning move."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        super().__init__(1, warn)
        self._pool: EnvPool | None = None
        """The pool whose step is being followed."""
        self._panels: dict[int, InputPanel] = {}

    def picture(self, pool: EnvPool, *, render: bool) -> Array | None:
        """As for one agent, except that a game that renders only text is shown as that text."""
        if render and not self.describe(pool).draws:
            text = pool.ask(drawing.draw_as_text)
            if text is not None:
                return _as_picture(text)
        return super().picture(pool, render=render)

    def before_step(self, pool: EnvPool, *, render: bool) -> None:
        super().before_step(pool, render=render)
        self._pool = pool
        pool.ask(functools.partial(watch_next_step, render=render))

    def outcome(self) -> StepOutcome:
        """What came of the step that was last followed."""
        assert self._pool
        return cast(StepOutcome, self._pool.ask(last_outcome))

    def final_picture(self) -> Array | None:
        view = self.outcome().final_view
        if isinstance(view, str):
            return _as_picture(view)
        return view if self._can_render else None

    def peek(self, pool: EnvPool) -> Arrays:
        """Nothing: the window shows no decisions of a game's policies."""
        return {}

    def observation_panel(self, pool: EnvPool, decision: Arrays) -> Array:
        """What the first agent to act sees."""
        from coach.visualization.panels import InputPanel

        spec, game = cast(GameSpec, pool.env_spec), cast(GameInterface, pool.interface)
        observations = pool.observations(_FIRST_ENV)
        seat = int(observations[ACTING][0].argmax())
        group, place = spec.locate(seat)
        own_spec = spec.groups[group].env_spec
        keys = own_spec.blank_observations(0)
        seen = {key: observations[group_key(key, group)][:, place] for key in keys}
        if seat not in self._panels:
            name = " ".join(game.agents[seat].split())
            self._panels[seat] = InputPanel(own_spec, f"Observation of {name}")
        return self._panels[seat].draw(seen, input_columns(own_spec, seen))

    def new_step_log(self) -> StepLog:
        return _MoveLog(self)


class _MoveLog:
    """The action and the reward of each of a game's first agents, in each step."""

    def __init__(self, scene: GameScene) -> None:
        self._scene = scene
        self._codec: GameCodec | None = None
        self._agents: list[dict[str, Any]] = []

    def add_decision(self, pool: EnvPool, decision: Arrays) -> None:
        spec, game = cast(GameSpec, pool.env_spec), cast(GameInterface, pool.interface)
        if self._codec is None:
            spaces = [game.seats[group.seats[0]].action_space for group in spec.groups]
            self._codec = GameCodec(spec, [ActionCodec(space) for space in spaces])
            for name in game.agents[:MOST_TRACED_AGENTS]:
                self._agents.append({"name": name, "actions": [], "rewards": []})
        actions = self._codec.decode(decision["action"])[0]
        is_acting = pool.observations(_FIRST_ENV)[ACTING][0]
        for seat, agent in enumerate(self._agents):
            text = None
            if is_acting[seat]:
                text = _action_as_text(actions[seat], game.seats[seat].action_space)
            agent["actions"].append(text)

    def add_outcome(self, ending: Ending | None) -> None:
        rewards = {} if ending == "failure" else self._scene.outcome().rewards
        for seat, agent in enumerate(self._agents):
            agent["rewards"].append(rewards.get(seat, 0.0))

    def entries(self) -> dict[str, Any]:
        played = [each for each in self._agents if any(each["actions"]) or any(each["rewards"])]
        no_outputs = PolicyOutputs(None, choices=[], controls=[], rescaled=False, inputs={})
        return vars(no_outputs) | {"agents": played}


def _action_as_text(action: Any, space: Space) -> str:
    parts = [np.ravel(pick(action, path)).tolist() for path, _ in leaves(space, "action")]
    words = [f"{x:.3g}" if isinstance(x, float) else str(x) for part in parts for x in part]
    if len(words) > _MOST_NUMBERS:
        words[_MOST_NUMBERS:] = ["…"]
    return ", ".join(words)


def _as_picture(text: str) -> Array:
    from coach.visualization.panels import text_panel

    return text_panel(text)
