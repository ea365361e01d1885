"""Judging a drive along a route: its infractions, its reward, its end and its score."""

import cmath
import math
from collections import deque
from typing import Any

import numpy as np

from .lanes import footprint
from .route import Route, RouteProgress, Stop
from .rules import SPEED_LIMIT, RouteEnding, Rules
from .scoring import COLLISIONS, Infraction, driving_score
from .task import KMH, STEP_SECONDS
from .world import CarSpec, Collision, Level, Light, WorldState

REWARD_PER_METRE = 0.1
INFRACTION_COST = 1.0
SPEEDING = 2.23
"""The m/s over the limit at which progress no longer pays."""
STANDSTILL = 0.1
"""m/s."""
SAME_HIT_SECONDS = 5.0
SAME_HIT_METRES = 5.0
OFF_THE_LANE = 0.75
"""With more of its footprint off the road or oncoming, the car's progress counts as off-road."""
ASTRAY_METRES = 15.0
ASTRAY_SHARE = 0.3
"""The most of a route that may be completed from further away than `ASTRAY_METRES`."""


class _Intrusions:
    """Counts CoRL 2017's events: a share of the footprint rises by a threshold within a second."""

    def __init__(self, threshold: float) -> None:
        self.count = 0
        self._threshold = threshold
        self._shares = deque([0.0], maxlen=10)
        self._steps_to_skip = 0

    def update(self, share: float) -> None:
        if self._steps_to_skip:
            self._steps_to_skip -= 1
        elif share - self._shares[0] > self._threshold:
            self.count += 1
            self._steps_to_skip = 20
        self._shares.append(share)


class Referee:
    """Watches one episode. Call `update` with the scene after each step.

    Args:
        scene: the one in which the episode begins.
        max_steps: a time limit beside that of the rules.
    """

    def __init__(
        self,
        level: Level,
        route: Route,
        rules: Rules,
        car: CarSpec,
        scene: WorldState,
        max_steps: float = math.inf,
    ) -> None:
        self.progress = RouteProgress(route)
        self.stops: list[Stop] = route.stops(level.stop_lines)
        """The stop lines that the car has yet to cross."""
        self.counts = dict.fromkeys((*COLLISIONS, Infraction.RED_LIGHT), 0)
        self.ending: RouteEnding | None = None
        self._graph = level.graph
        self._route = route
        self._rules = rules
        self._max_steps = max_steps
        self._footprint = footprint(car.length, car.width)
        self._steps = 0
        self._steps_standing = 0
        self._off_road_metres = 0.0
        self._astray_metres = 0.0
        self._offroad_events = _Intrusions(0.3)
        self._otherlane_events = _Intrusions(0.4)
        self._hit_at_step: dict[Collision, int] = {}
        self._last_hit = complex(math.inf)
        self._measure(scene)

    def update(self, scene: WorldState) -> float:
        """Judge a step, and return its reward."""
        self._steps += 1
        self._steps_standing = self._steps_standing + 1 if abs(scene.speed) < STANDSTILL else 0
        self._measure(scene)
        self._offroad_events.update(self._overlap.offroad)
        self._otherlane_events.update(self._overlap.otherlane)
        if self._overlap.offroad + self._overlap.otherlane > OFF_THE_LANE:
            self._off_road_metres += self._gained
        if self.progress.distance >= ASTRAY_METRES:
            self._astray_metres += self._gained
        infractions = self._new_collisions() + self._new_red_lights()
        for infraction in infractions:
            self.counts[infraction] += 1
        self.ending = self._ending()
        return REWARD_PER_METRE * self._gained * self._care() - INFRACTION_COST * len(infractions)

    def info(self) -> dict[str, Any]:
        """The `info` of the latest step. What sums up an episode comes first, for the reports."""
        progress = self.progress
        scene = self._scene
        return {
            **self._result(),
            "route_completion": self._completion(),
            **{infraction.value: count for infraction, count in self.counts.items()},
            "offroad_events": self._offroad_events.count,
            "otherlane_events": self._otherlane_events.count,
            "route_metres": self._route.length,
            "progress": self._gained,
            "x": scene.car.position.real,
            "y": scene.car.position.imag,
            "heading": cmath.phase(scene.car.heading),
            "speed": scene.speed,
            "measurements": np.array([scene.speed * KMH], np.float32),
            "command": progress.command,
            "offset": progress.offset,
            "heading_error": progress.heading_error,
            "offroad": self._overlap.offroad,
            "otherlane": self._overlap.otherlane,
            "collision": bool(scene.collisions),
        }

    def _result(self) -> dict[str, Any]:
        """The entries that only the last step's `info` has."""
        if self.ending is None:
            return {}
        off_road_share = self._off_road_metres / max(self.progress.completed, 1e-9)
        is_spoilt = self._rules.success_is_clean and any(self.counts.values())
        return {
            "is_success": self.ending is RouteEnding.ARRIVED and not is_spoilt,
            "driving_score": driving_score(self._completion(), self.counts, off_road_share),
            "off_road_share": off_road_share,
            "seconds": self._steps * STEP_SECONDS,
            "ending": self.ending.value,
        }

    def _completion(self) -> float:
        if self.ending is RouteEnding.ARRIVED:
            return 100.0
        return 100 * self.progress.completed / self._route.length

    def _measure(self, scene: WorldState) -> None:
        self._scene = scene
        self._gained = self.progress.update(scene.car)
        self._overlap = self._graph.overlap(*scene.car, self._footprint)

    def _care(self) -> float:
        """The share of its pay that progress gets: 1 on the lane's centre within the limit."""
        progress = self.progress
        half_width = max(float(self._route.half_widths[progress.index]), 1.0)
        centred = max(1 - progress.distance / half_width, 0.0)
        lawful = min(max(1 - (self._scene.speed - SPEED_LIMIT) / SPEEDING, 0.0), 1.0)
        return centred * lawful

    def _new_collisions(self) -> list[Infraction]:
        """Those of this step, but for any that merely continue an earlier one."""
        position = self._scene.car.position
        new = []
        for collision in self._scene.collisions:
            seconds = (self._steps - self._hit_at_step.get(collision, -math.inf)) * STEP_SECONDS
            if seconds > SAME_HIT_SECONDS and abs(position - self._last_hit) > SAME_HIT_METRES:
                new.append(collision.kind)
                self._hit_at_step[collision] = self._steps
                self._last_hit = position
        return new

    def _new_red_lights(self) -> list[Infraction]:
        """One for each stop line that the car's centre has just passed on red, in any lane."""
        new = []
        while self.stops and self.stops[0].along < self.progress.along:
            if self._scene.lights[self.stops.pop(0).line] == Light.RED:
                new.append(Infraction.RED_LIGHT)
        return new

    def _ending(self) -> RouteEnding | None:
        rules = self._rules
        route = self._route
        progress = self.progress
        if rules.collision_ends and self._scene.collisions:
            return RouteEnding.COLLISION
        if rules.red_light_ends and self.counts[Infraction.RED_LIGHT]:
            return RouteEnding.RED_LIGHT
        is_near_goal = abs(self._scene.car.position - route.points[-1]) < rules.goal_metres
        if is_near_goal and progress.completed > rules.goal_share * route.length:
            return RouteEnding.ARRIVED
        is_astray = self._astray_metres > ASTRAY_SHARE * route.length
        if is_astray or progress.distance > rules.off_route_metres:
            return RouteEnding.OFF_ROUTE
        if self._steps_standing * STEP_SECONDS >= rules.blocked_seconds:
            return RouteEnding.BLOCKED
        is_late = self._steps * STEP_SECONDS >= rules.seconds(route.length, progress.completed)
        return RouteEnding.TIMEOUT if is_late or self._steps >= self._max_steps else None
