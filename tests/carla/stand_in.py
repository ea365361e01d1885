"""A stand-in for a CARLA server: it speaks the protocol, and has a toy world behind it.

It shows what the real client sends and accepts, and nothing about CARLA's physics or pictures.
Its map is the figure of eight, with one sidewalk, inside a fence that can be hit. Its Town02 also
has four traffic lights at the junction. Its Town03 has what real maps have: several lanes and
sections, and a dead end of 8 cm. Tests question and sabotage it through `report` and `misbehave`,
two calls that CARLA does not have.

python -m tests.carla.stand_in [-carla-rpc-port=N] prints its port once it listens.
"""

import cmath
import functools
import itertools
import math
import os
import queue
import sys
import threading
import time
from collections import Counter

import msgpack

from tests.driving.files import EIGHT, chain_of_roads

from . import navmesh, wire

MAPS = ["Town01", "Town01_Opt", "Town02", "Town03", "Town10HD"]
SPAWN_POINTS = [  # x, y and yaw, on CARLA's axes
    *[(12, 2, 0), (-12, -2, 180), (2, -12, -90), (-2, 12, 90)],  # at the start of each straight
    *[(102, -50, -90), (98, -50, 90), (-102, 50, 90), (-98, 50, -90)],  # in the bends
]
TOWN03_SPAWN_POINTS = [(70, 1.75, 0)]
NAVMESH_FILE = "Carla/Maps/Nav/sidewalk.bin"
NAVMESH = navmesh.one_sidewalk(x_range=(10, 50), y_range=(7, 10))
WALKER_REACH = 2.5
"""Metres from a car's centre within which it hits a walker."""
CAR_REACH = 3.0
"""Metres between the centres of two cars that touch."""
WAITING_AREAS = [(14, -2, 180), (-2, -14, 90), (-14, 2, 0), (2, 14, -90)]
"""Of Town02's lights: x, y and the yaw of the traffic. They are green in turn."""
GREEN_STEPS, YELLOW_STEPS = 40, 20
STEERING_LOCK = 26.0
"""Degrees, which give about the curve of `Actor.move` to a car with a wheelbase of 2.64 m."""
FENCE = 120
"""Metres from the origin."""
STATE_STREAM = 1

COLOUR = (10, 20, 30)
DEPTH = 10.0
TAG = 14
"""What the cameras see. The red of the first pixel counts the car's moves since it was placed."""

ROLE = ["role_name", wire.STRING, "", [], True, False]
OPTICS = [
    ["image_size_x", wire.INT, "800", [], True, False],
    ["image_size_y", wire.INT, "600", [], True, False],
    ["fov", wire.FLOAT, "90", [], True, False],
]
EFFECTS = ["enable_postprocess_effects", wire.BOOL, "true", [], True, False]
WHEELS = ["number_of_wheels", wire.INT, "4", [], False, False]
INVINCIBLE = ["is_invincible", wire.BOOL, "true", [], True, False]
BLUEPRINTS = {
    "vehicle.ford.mustang": [ROLE, WHEELS],
    "vehicle.audi.tt": [ROLE, WHEELS],
    "walker.pedestrian.0001": [ROLE, INVINCIBLE],
    "controller.ai.walker": [],
    "sensor.other.collision": [],
    "sensor.camera.rgb": [*OPTICS, EFFECTS],
    "sensor.camera.depth": OPTICS,
    "sensor.camera.semantic_segmentation": OPTICS,
}


class Actor:
    def __init__(self, number, description, transform, parent=None):
        self.id, self.description, self.transform = number, description, transform
        self.parent, self.type = parent, description[1]
        self.attributes = {name: text for name, _, text in description[2]}
        self.control, self.speed, self.steps_moved = [0.0] * 7, 0.0, 0
        self.box = [[0.0, 0.0, 0.7], [2.2, 0.9, 0.7], [0.0] * 3, number]
        if self.type.startswith("walker."):
            self.box[1] = [0.25, 0.25, 0.9]
        self.has_collisions = self.has_physics = True
        self.colour = None

    @property
    def can_be_hit(self):
        is_invincible = self.attributes.get("is_invincible", "false").lower() == "true"
        return self.has_collisions and self.has_physics and not is_invincible

    @property
    def position(self):
        return complex(*self.transform[0][:2])

    @property
    def velocity(self):
        return cmath.rect(self.speed, math.radians(self.transform[1][1]))

    def move(self):
        throttle, steer, brake = self.control[:3]
        self.speed = max(self.speed + (4 * throttle - 8 * brake - 0.2 * self.speed) / 10, 0)
        self.steps_moved += self.speed > 0
        self.transform[1][1] += steer * self.speed
        position = self.position + self.velocity / 10
        self.transform[0] = [position.real, position.imag, 0.0]

    def record(self):
        velocity = (self.velocity.real, self.velocity.imag, 0)
        return wire.actor_record(self.id, *self.transform, velocity, self.colour)

    def photograph(self):
        width, height = (int(self.attributes[f"image_size_{axis}"]) for axis in "xy")
        bgra = plain_picture(self.type, width * height)
        if self.type == "sensor.camera.rgb":
            bgra[2] = self.parent.steps_moved % 256
        return wire.image(width, height, float(self.attributes["fov"]), bgra)


@functools.cache
def plain_picture(camera, pixels):
    if camera == "sensor.camera.depth":
        red, green, blue = round(DEPTH / 1000 * (2**24 - 1)).to_bytes(3, "little")
    else:
        red, green, blue = COLOUR if camera == "sensor.camera.rgb" else (TAG, 0, 0)
    return bytearray([blue, green, red, 255] * pixels)


class StandIn:
    """Each public method answers the call of its name."""

    def __init__(self, port):
        self._lock, self._calls = threading.Lock(), Counter()
        self._frame, self._episode, self._numbers = 0, 1, itertools.count(10)
        self._actors, self._map, self._opendrive = {}, "Town10HD", EIGHT.read_text()
        self._settings = [False, False, [False], True, 0.01, 10, 0.0, True, 3000.0, 2000.0, True]
        self._weather = [5.0] * 14
        self._faults, self._lights, self._lights_began = {}, [], 0
        self._delayed = queue.SimpleQueue()
        self._streams = wire.Streams(port and port + 1)
        self.port = wire.listen(port, lambda connection: wire.serve_calls(connection, self._answer))
        threading.Thread(target=self._deliver_late, daemon=True).start()

    def _answer(self, method, arguments):
        with self._lock:
            self._calls[method] += 1
            handler = None if method.startswith("_") else getattr(self, method, None)
            if handler is None:
                print(f"The stand-in does not know {method}.", file=sys.stderr)
                return None
            return handler(*arguments)

    def _run_freely(self):
        while True:
            time.sleep(0.02)
            with self._lock:
                if not self._settings[0]:
                    self._advance()

    def _advance(self):
        self._frame += 1
        self._switch_lights()
        actors = list(self._actors.values())
        for actor in actors:
            if actor.type.startswith("vehicle."):
                actor.move()
        delta = self._settings[2][-1] or 0.02
        state = wire.state(self._episode, delta, [each.record() for each in actors + self._lights])
        self._streams.publish(STATE_STREAM, wire.STATE, self._frame, state)
        for sensor in actors:
            if sensor.type == "sensor.other.collision" and (other := self._touched(sensor.parent)):
                event = msgpack.packb([self._describe(sensor.parent), other, [1.0, 0.0, 0.0]])
                self._streams.publish(sensor.id, wire.COLLISION, self._frame, event)
        for sensor in actors:
            if sensor.type in wire.CAMERAS:
                self._send_image(sensor)

    def _switch_lights(self):
        turn, step = divmod(self._frame - self._lights_began, GREEN_STEPS + YELLOW_STEPS)
        for index, light in enumerate(self._lights):
            light.colour = "red"
            if index == turn % len(self._lights):
                light.colour = "green" if step < GREEN_STEPS else "yellow"
            light.colour = self._faults.get("lights", light.colour)

    def _light(self, x, y, yaw):
        """As in CARLA, its box is the area in which cars wait, and its x axis crosses the lane."""
        pose = [[x, y, 0.0], [0.0, yaw + 90.0, 0.0]]
        light = Actor(next(self._numbers), [0, "traffic.traffic_light", []], pose)
        light.box[1] = [1.5, 1.0, 1.0]
        return light

    def _find(self, number):
        lights = {light.id: light for light in self._lights}
        return (self._actors | lights).get(number)

    def _touched(self, car):
        """The description of something that the car touches, or None."""
        for other in self._actors.values():
            distance = abs(other.position - car.position)
            if other.type.startswith("walker.") and other.can_be_hit and distance < WALKER_REACH:
                return self._describe(other)
            if other.type.startswith("vehicle.") and other is not car and distance < CAR_REACH:
                return self._describe(other)
        scenery = "static.fence" if abs(car.position) > FENCE else self._faults.get("touching")
        return [0, 0, [0, scenery, []], car.box, b"", b""] if scenery else None

    def _send_image(self, camera):
        message = (camera.id, wire.CAMERAS[camera.type], self._frame, camera.photograph())
        if self._faults.get("lose_images"):
            self._faults["lose_images"] -= 1
        elif delay := self._faults.get("image_delay"):
            self._delayed.put((time.monotonic() + delay, message))
        else:
            self._streams.publish(*message)

    def _deliver_late(self):
        while True:
            due, message = self._delayed.get()
            time.sleep(max(due - time.monotonic(), 0))
            self._streams.publish(*message)

    def _describe(self, actor):
        token = self._streams.token(actor.id) if actor.type.startswith("sensor.") else b""
        parent = actor.parent.id if actor.parent else 0
        return [actor.id, parent, actor.description, actor.box, b"", token]

    def _spawn(self, *arguments):
        actor = Actor(next(self._numbers), *arguments)
        self._actors[actor.id] = actor
        return wire.value(self._describe(actor))

    def report(self):
        actors = [
            {
                "id": actor.id,
                "type": actor.type,
                "attributes": actor.attributes,
                "transform": actor.transform,
                "control": actor.control[:3],
                "speed": actor.speed,
                "can_be_hit": actor.can_be_hit,
            }
            for actor in self._actors.values()
        ]
        return {
            "actors": actors,
            "arguments": sys.argv[1:],
            "calls": self._calls,
            "map": self._map,
            "opendrive": self._opendrive,
            "pid": os.getpid(),
            "settings": self._settings,
            "subscriptions": self._streams.subscriptions(),
            "weather": self._weather,
        }

    def misbehave(self, faults):
        """Set the faults, which replace those before.

        They are `version`, `image_delay` in seconds, the count of `lose_images` or `refuse_spawns`,
        the colour at which `lights` stick, and the type of scenery that the car is `touching`.
        """
        self._faults = faults
        return wire.VOID

    def version(self):
        return wire.value(self._faults.get("version", "0.9.16"))

    def get_episode_info(self):
        return wire.value([self._episode, [self._streams.token(STATE_STREAM)]])

    def get_sensor_token(self, stream):
        return wire.value([self._streams.token(stream)])

    def get_episode_settings(self):
        return wire.value(self._settings)

    def set_episode_settings(self, settings):
        self._settings = settings
        return wire.value(self._frame)

    def get_required_files(self, folder):
        return wire.value([NAVMESH_FILE] if folder == "Nav" else [])

    def request_file(self, name):
        return wire.value(NAVMESH)

    def query_lights_state(self, client):
        return wire.value([])

    def get_available_maps(self):
        return wire.value([f"/Game/Carla/Maps/{name}" for name in MAPS])

    def copy_opendrive_to_file(self, text, parameters):
        self._opendrive = text
        return wire.VOID

    def load_new_episode(self, name, reset_settings, layers):
        self._map, self._episode, self._actors = name, self._episode + 1, {}
        self._lights = [self._light(*area) for area in WAITING_AREAS] if name == "Town02" else []
        if name == "Town03":
            self._opendrive = chain_of_roads([110, 0.08])
        elif name in MAPS:
            self._opendrive = EIGHT.read_text()
        if reset_settings:
            self._settings[:3] = [False, False, [False]]
        return wire.VOID

    def get_map_info(self):
        poses = TOWN03_SPAWN_POINTS if self._map == "Town03" else SPAWN_POINTS
        points = [[[x, y, 0.3], [0, yaw, 0]] for x, y, yaw in poses]
        return wire.value([f"Carla/Maps/{self._map}", points])

    def get_map_data(self):
        return wire.value(self._opendrive)

    def get_weather_parameters(self):
        return wire.value(self._weather)

    def set_weather_parameters(self, weather):
        self._weather = weather
        return wire.VOID

    def get_actor_definitions(self):
        return wire.value(
            [
                [number, name, name.replace(".", ","), attributes]
                for number, (name, attributes) in enumerate(BLUEPRINTS.items(), start=1)
            ]
        )

    def spawn_actor(self, description, transform):
        if self._faults.get("refuse_spawns"):
            self._faults["refuse_spawns"] -= 1
            return wire.error("Spawn failed because of collision at spawn position")
        return self._spawn(description, transform)

    def spawn_actor_with_parent(self, description, transform, parent, attachment, bone):
        return self._spawn(description, transform, self._actors[parent])

    def get_actors_by_id(self, ids):
        return wire.value([self._describe(found) for found in map(self._find, ids) if found])

    def get_actor_bounding_box(self, actor):
        found = self._find(actor)
        return wire.value(found.box) if found else wire.error("not found")

    def get_physics_control(self, actor):
        return wire.value(wire.physics_control(STEERING_LOCK))

    def set_actor_transform(self, actor, transform):
        self._actors[actor].transform = transform
        self._actors[actor].steps_moved = 0
        return wire.VOID

    def set_actor_target_velocity(self, actor, velocity):
        self._actors[actor].speed = math.hypot(*velocity)
        return wire.VOID

    def set_actor_target_angular_velocity(self, actor, velocity):
        return wire.VOID

    def set_actor_collisions(self, actor, enabled):
        self._actors[actor].has_collisions = enabled
        return wire.VOID

    def set_actor_dead(self, actor):
        """The client's navigation calls this for a walker that a car has run over."""
        return wire.VOID

    def destroy_actor(self, actor):
        return wire.value(self._actors.pop(actor, None) is not None)

    def apply_control_to_vehicle(self, actor, control):
        if actor in self._actors:
            self._actors[actor].control = control
        return wire.VOID

    def is_traffic_manager_running(self, port):
        return wire.value(False)

    def add_traffic_manager_running(self, address):
        return wire.value(True)

    def destroy_traffic_manager(self, port):
        return wire.value(True)

    def get_vehicle_light_states(self):
        return wire.value([])

    def reset_all_traffic_lights(self):
        self._lights_began = self._frame
        return wire.VOID

    def set_actor_simulate_physics(self, actor, enabled):
        self._actors[actor].has_physics = enabled
        return wire.VOID

    def tick_cue(self):
        self._advance()
        return wire.value(self._frame)

    def apply_batch(self, commands, tick):
        """Only the commands to destroy an actor, to control a vehicle, and to move a walker."""
        replies = []
        for [[kind, [actor, *arguments]]] in commands:
            replies.append(wire.value(actor) if actor in self._actors else wire.error("not found"))
            if kind == 1:
                self._actors.pop(actor, None)
            elif kind == 2:
                self.apply_control_to_vehicle(actor, *arguments)
            elif kind == 7 and actor in self._actors:
                self._actors[actor].transform = arguments[0]
        return replies


def main():
    options = dict(argument.partition("=")[::2] for argument in sys.argv[1:])
    server = StandIn(int(options.get("-carla-rpc-port", 0)))
    print(server.port, flush=True)
    if "-end-with-stdin" in options:  # or it would outlive a client that aborts
        threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0)), daemon=True).start()
    server._run_freely()


if __name__ == "__main__":
    main()
