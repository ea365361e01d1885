"""Environments that draw from `random` and `np.random`, in the learner's own process."""

import random

import numpy as np
import pytest

import coach
from coach.workers.seeds import seed_global_generators, separate_global_generators
from tests.toys import Counter, small_preset


def draw():
    return random.random() + np.random.normal()


class Careless(Counter):
    """Draws from the global generators when it is made, reset and stepped."""

    def __init__(self):
        super().__init__()
        draw()

    def reset(self, **options):
        draw()
        return super().reset(**options)

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, draw(), *rest


def test_a_block_has_its_own_draws_and_leaves_the_others_alone_even_if_it_fails():
    seed_global_generators(1)
    inner = draw()
    seed_global_generators(0)
    outer = [draw(), draw()]

    seed_global_generators(0)
    assert draw() == outer[0]
    with pytest.raises(KeyError), separate_global_generators(1):
        assert draw() == inner
        raise KeyError
    assert draw() == outer[1]


@pytest.mark.slow
@pytest.mark.usefixtures("in_tmp")
def test_evaluations_do_not_change_training():
    plain = coach.train(small_preset(Careless, evaluation_episodes=0), 60)
    evaluated = coach.train(small_preset(Careless, evaluate_every_x_steps=15), 60)
    assert evaluated.summary["weights_sha256"] == plain.summary["weights_sha256"]
