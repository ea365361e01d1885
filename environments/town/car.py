"""A small electric car, as a bicycle model with limited grip. Units are metres and seconds."""

import cmath
import math
from dataclasses import dataclass

from ..driving.lanes import footprint
from ..driving.task import STEP_SECONDS, Controls
from ..driving.world import CarSpec

LENGTH = 4.4
WIDTH = 1.8
WHEELBASE = 2.7
"""The axles lie equally far from the centre."""
STEERING_LOCK = math.radians(32)
STEERING_LAG = 0.1
"""Time constant with which the front wheels follow the steering."""
GRIP = 8.8
"""The most sideways acceleration that the tyres give. Asked for more, the car runs wide."""
ACCELERATION = 4.0
BRAKING = 8.0
DRAG = 0.19
"""Of the motor in its one gear: the speed that a coasting car loses in each metre."""

FOOTPRINT = footprint(LENGTH, WIDTH)
SPEC = CarSpec(LENGTH, WIDTH, WHEELBASE, STEERING_LOCK, ACCELERATION, BRAKING, DRAG)


def resistance(speed: float) -> float:
    """Deceleration from the tyres, from the motor, and from the air."""
    return 0.12 + DRAG * speed + 0.0003 * speed**2


@dataclass(frozen=True)
class Car:
    """The state of the agent's car."""

    position: complex
    """Of its centre."""
    heading: complex
    speed: float = 0.0
    """Forward, never below 0: there is no reverse gear."""
    wheel_angle: float = 0.0
    """Radians, positive to the left."""

    @property
    def rear_axle(self) -> complex:
        return self.position - self.heading * WHEELBASE / 2

    def driven(self, controls: Controls) -> "Car":
        """The car one step later."""
        push = ACCELERATION * controls.throttle - BRAKING * controls.brake
        speed = max(self.speed + (push - resistance(self.speed)) * STEP_SECONDS, 0.0)
        wanted = -controls.steer * STEERING_LOCK
        wheel_angle = wanted + (self.wheel_angle - wanted) * math.exp(-STEP_SECONDS / STEERING_LAG)

        # The rear axle rolls along an arc.
        mean_speed = (self.speed + speed) / 2
        curvature = math.tan(wheel_angle) / WHEELBASE
        if abs(curvature) * mean_speed**2 > GRIP:
            curvature = math.copysign(GRIP / mean_speed**2, curvature)
        distance = mean_speed * STEP_SECONDS
        half_turn = cmath.exp(0.5j * curvature * distance)
        rear_axle = self.rear_axle + distance * self.heading * half_turn
        heading = self.heading * half_turn**2
        return Car(rear_axle + heading * WHEELBASE / 2, heading, speed, wheel_angle)
