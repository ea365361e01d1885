"""A server's world, and groups of actors that can be removed from it together."""

from collections.abc import Callable
from typing import Any

import carla

from coach.errors import InputError, did_you_mean

from .servers import Server


class ServerWorld:
    """A `carla.World`, with errors that name its server."""

    def __init__(self, client: Any, world: Any, server: Server, timeout: float) -> None:
        self.client = client
        self.carla_world = world
        self.server = server
        self.timeout = timeout
        self._library = world.get_blueprint_library()

    def blueprint(self, name: str) -> Any:
        """The blueprint with this id."""
        try:
            return self._library.find(name)
        except IndexError:
            known = [blueprint.id for blueprint in self._library]
            raise InputError(
                f"The CARLA server at {self.server.address} has no blueprint {name!r}."
                f"{did_you_mean(name, known)}"
            ) from None

    def blueprints(self, pattern: str) -> list[Any]:
        """The blueprints whose ids match a wildcard pattern, in a fixed order."""
        return sorted(self._library.filter(pattern), key=lambda blueprint: blueprint.id)

    def has_actor(self, actor: Any) -> bool:
        """Whether the actor existed at the last tick."""
        return bool(self.carla_world.get_snapshot().has_actor(actor.id))

    def tick(self) -> int:
        """Advance the world by one step, and return the new frame's number."""
        process = self.server.process
        if process and process.has_ended:  # the client would wait for its whole time-out
            raise self.server.failure("is gone")
        return int(self.carla_world.tick())


class ActorGroup:
    """Spawns actors and remembers them, so that all can be destroyed, after a failure too."""

    def __init__(self, world: ServerWorld) -> None:
        self.world = world
        self._actors: list[Any] = []
        self._listening: list[Any] = []

    def try_spawn(self, blueprint: Any, transform: Any) -> Any:
        """Spawn an actor and return it, or return None if the place is taken."""
        actor = self.world.carla_world.try_spawn_actor(blueprint, transform)
        if actor is not None:
            self._actors.append(actor)
        return actor

    def attach(self, blueprint: Any, transform: Any, parent: Any) -> Any:
        """Spawn an actor that is fixed to `parent`, and return it."""
        actor = self.world.carla_world.spawn_actor(blueprint, transform, attach_to=parent)
        self._actors.append(actor)
        return actor

    def listen(self, sensor: Any, callback: Callable[[Any], None]) -> None:
        """Pass a sensor's data to `callback`, on another thread, until `destroy`."""
        sensor.listen(callback)
        self._listening.append(sensor)

    def destroy(self) -> None:
        """Destroy every actor, each before the one that it is attached to."""
        while self._listening:
            self._listening.pop().stop()
        if not self._actors:
            return
        commands = [carla.command.DestroyActor(actor.id) for actor in reversed(self._actors)]
        self._actors = []
        for reply in self.world.client.apply_batch_sync(commands):
            # The server has itself removed any actor that fell off the map.
            if reply.error and "not found" not in reply.error:
                raise self.world.server.failure(f"did not remove an actor: {reply.error}")
