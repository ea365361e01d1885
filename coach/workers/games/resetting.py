"""Resetting a user's game, and explaining a `reset` that is not PettingZoo's."""

from collections.abc import Sequence
from typing import Any

from coach.errors import InputError


def reset_game(game: Any, seed: int | None, attributes: Sequence[str]) -> Any:
    """Return what the game's `reset` returns.

    Raises:
        InputError: if it takes no seed, or leaves one of `attributes` unset.
    """
    try:
        answer = game.reset(seed=seed)
    except TypeError as error:
        if "reset() got an unexpected keyword argument" not in str(error):
            raise
        raise InputError(
            f"The game does not fit PettingZoo ({error}). Define "
            "reset(self, seed=None, options=None)."
        ) from None
    if missing := [f"self.{name}" for name in attributes if not hasattr(game, name)]:
        raise InputError(
            f"The game's reset does not set {', '.join(missing)}, which PettingZoo's "
            "interface needs. Add that to reset."
        )
    return answer
