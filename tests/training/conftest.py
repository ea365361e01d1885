import pytest

from coach.visualization import learning_curve


@pytest.fixture(autouse=True)
def _no_curves(monkeypatch):
    """Drawing the curve takes longer than most runs here. Runs of a wider scope still draw it."""
    monkeypatch.setattr(learning_curve, "draw_curve", lambda *_: None)
