import random

import pytest

from coach.environments.driving import scoring
from coach.environments.driving.scoring import Infraction, Leaderboard


@pytest.mark.parametrize(
    ("version", "score"),
    # 80 × 0.95 × 0.6 × 0.7, and 80 × 0.95 / (1 + 0.7 + 0.4)
    [(Leaderboard.V1_0, 31.92), (Leaderboard.V2_0, 31.92), (Leaderboard.V2_1, 36.19)],
)
def test_a_route_with_a_crash_a_red_light_and_a_stretch_off_the_road(version, score):
    counts = {Infraction.VEHICLE: 1, Infraction.RED_LIGHT: 1}
    assert round(scoring.driving_score(80, counts, 0.05, version), 2) == score


@pytest.mark.parametrize(
    ("kind", "twice_in_1_0", "twice_in_2_1"),
    [
        (Infraction.PEDESTRIAN, 0.25, 1 / 3),
        (Infraction.VEHICLE, 0.36, 1 / 2.4),
        (Infraction.STATIC, 0.4225, 1 / 2.2),
        (Infraction.RED_LIGHT, 0.49, 1 / 1.8),
        (Infraction.STOP_SIGN, 0.64, 1 / 1.5),
    ],
)
def test_factors_multiply_and_costs_add(kind, twice_in_1_0, twice_in_2_1):
    assert scoring.penalty({kind: 2}, version=Leaderboard.V1_0) == pytest.approx(twice_in_1_0)
    assert scoring.penalty({kind: 2}) == pytest.approx(twice_in_2_1)


@pytest.mark.parametrize("version", Leaderboard)
def test_every_further_infraction_lowers_the_penalty(version):
    generator = random.Random(0)
    counts = dict.fromkeys(Infraction, 0)
    last = scoring.penalty(counts, version=version)
    assert last == 1
    for _ in range(50):
        counts[generator.choice(list(Infraction))] += 1
        now = scoring.penalty(counts, version=version)
        assert 0 < now < last
        last = now


def test_1_0_adds_the_rates_of_routes_and_2_x_divides_the_totals():
    counts, metres = [1, 2], [500, 2000]
    assert scoring.rate_per_km(counts, metres, Leaderboard.V1_0) == pytest.approx(2 + 1)
    assert scoring.rate_per_km(counts, metres) == pytest.approx(3 / 2.5)


@pytest.mark.parametrize("version", Leaderboard)
def test_a_car_that_never_moved_has_a_rate(version):
    assert scoring.rate_per_km([0], [0.0], version) == 0


def test_time_limits_of_a_kilometre():
    assert scoring.corl2017_seconds(1000) == pytest.approx(360 + 10)
    assert scoring.nocrash_seconds(1000) == pytest.approx(720 + 20)
    assert scoring.leaderboard1_seconds(1000) == pytest.approx(805)
    assert scoring.leaderboard2_seconds(1000, speed_limit=20) == pytest.approx(300 + 500)
