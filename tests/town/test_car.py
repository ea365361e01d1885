import cmath
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coach.environments.driving import Controls
from coach.environments.town.car import GRIP, Car


def drive(car, controls, steps):
    for _ in range(steps):
        car = car.driven(controls)
    return car


def test_full_throttle_is_far_too_fast_for_a_corner():
    # 4 = 0.12 + 0.19 v + 0.0003 v² at v = 19.8 m/s.
    assert drive(Car(0j, 1), Controls(throttle=1), 600).speed == pytest.approx(19.8, abs=0.05)


def test_brakes_stop_the_car_and_do_not_reverse_it():
    stopped = drive(Car(0j, 1, speed=8.0), Controls(brake=1), 10)
    assert stopped.speed == 0
    assert drive(stopped, Controls(brake=1), 10).position == pytest.approx(stopped.position)


def test_positive_steer_turns_right_round_the_turning_circle():
    radius = 2.7 / math.tan(math.radians(32))
    car = Car(0j, 1, speed=3.0, wheel_angle=-math.radians(32))
    centre = car.rear_axle - 1j * radius
    for steps in (10, 30, 50):
        rear_axle = drive(car, Controls(throttle=0.2, steer=1), steps).rear_axle
        assert abs(rear_axle - centre) == pytest.approx(radius, abs=0.01)


@settings(deadline=None, derandomize=True)
@given(st.floats(0, 20), st.floats(0, 1), st.floats(-1, 1))
def test_cornering_never_exceeds_the_grip(speed, throttle, steer):
    after = Car(0j, 1, speed).driven(Controls(throttle, steer))
    yaw_rate = cmath.phase(after.heading) / 0.1
    assert abs(yaw_rate) * (speed + after.speed) / 2 <= GRIP + 1e-9
    assert abs(after.heading) == pytest.approx(1)
