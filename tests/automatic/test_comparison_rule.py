"""The rule by which `benchmarks/peers/defaults.py` judges Coach beside Stable-Baselines3."""

import importlib
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("coach", "word"),
    [
        ([-9, -9, -9], "level"),  # random play is 100 below, so the margin is 10
        ([-11, -11, -11], "behind"),
        ([-60, -20, 20], "level"),  # a standard error of 23
        ([12, 12, 12], "ahead"),  # the margin is now 11.2
        ([-76, -76, -76], "collapsed"),  # a gain of 24, against 100
    ],
)
def test_the_verdict(monkeypatch, coach, word):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks/peers")
    assert importlib.import_module("defaults").verdict(coach, [0, 0, 0], random=-100) == word
