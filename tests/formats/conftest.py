import pytest


@pytest.fixture
def _no_curves():
    """Here runs do draw their curves, from the logs of earlier versions."""
