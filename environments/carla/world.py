"""A server's world, and a record of what was put into it, so that all can be taken out."""

from collections.abc import Callable
from typing import Any

import carla

from coach.errors import InputError, did_you_mean

from .servers import Server


class ServerWorld:
    def __init__(self, client: Any, world: Any, server: Server, timeout: float) -> None:
        self.client, self.world, self.server, self.timeout = client, world, server, timeout
        self.library = world.get_blueprint_library()
        self._actors: list[Any] = []
        self._listening: list[Any] = []

    def blueprint(self, name: str) -> Any:
        try:
            return self.library.find(name)
        except IndexError:
            known = [blueprint.id for blueprint in self.library]
            raise InputError(
                f"The CARLA server at {self.server.address} has no blueprint {name!r}."
                f"{did_you_mean(name, known)}"
            ) from None

    def try_spawn(self, blueprint: Any, transform: Any) -> Any:
        """The new actor, or None if the place is taken."""
        if (actor := self.world.try_spawn_actor(blueprint, transform)) is not None:
            self._actors.append(actor)
        return actor

    def attach(self, blueprint: Any, transform: Any, parent: Any) -> Any:
        self._actors.append(self.world.spawn_actor(blueprint, transform, attach_to=parent))
        return self._actors[-1]

    def listen(self, sensor: Any, callback: Callable[[Any], None]) -> None:
        sensor.listen(callback)
        self._listening.append(sensor)

    def tick(self) -> int:
        """Advance the world by one step, and return the new frame's number."""
        if self.server.process and self.server.process.has_ended:  # or wait out the time-out
            raise self.server.failure("is gone")
        return int(self.world.tick())

    def clear(self) -> None:
        """Destroy every actor, each before the one that it is attached to."""
        while self._listening:
            self._listening.pop().stop()
        actors, self._actors = self._actors, []
        commands = [carla.command.DestroyActor(actor.id) for actor in reversed(actors)]
        replies = self.client.apply_batch_sync(commands) if commands else []
        # An actor that the server has removed itself, having fallen off the map, is no leak.
        for reply in replies:
            if reply.error and "not found" not in reply.error:
                raise self.server.failure(f"did not remove an actor: {reply.error}")
