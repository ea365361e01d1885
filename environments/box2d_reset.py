"""Making the episodes of gymnasium's Box2D tasks depend on their seed alone."""

from typing import Any

import gymnasium

from coach.simulator import Env

_TASKS_THAT_REUSE_THEIR_WORLD = {
    "gymnasium.envs.box2d.bipedal_walker",
    "gymnasium.envs.box2d.car_racing",
}


def reuses_world(env: Env) -> bool:
    """Whether this task keeps one physics world for all its episodes."""
    return type(env.unwrapped).__module__ in _TASKS_THAT_REUSE_THEIR_WORLD


class NewWorldOnReset(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Starts each episode in a new Box2D world, as LunarLander does by itself.

    A world that was only emptied orders its contacts by what it held before.
    """

    def __init__(self, env: Env) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        task: Any = self.unwrapped
        task._destroy()
        task.world = type(task.world)(gravity=tuple(task.world.gravity))
        return self.env.reset(seed=seed, options=options)
