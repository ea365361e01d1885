"""Keys for play, in the form of gymnasium's `get_keys_to_action`. Coach adds the arrow keys."""

from collections.abc import Sequence

KeyCombination = tuple[str, ...]

UP = "w"
LEFT = "a"
DOWN = "s"
RIGHT = "d"
FIRE = " "
_JOYSTICK = {"UP": UP, "LEFT": LEFT, "DOWN": DOWN, "RIGHT": RIGHT, "FIRE": FIRE}


def joystick(meanings: Sequence[str]) -> dict[KeyCombination, int]:
    """Map keys to actions with names such as UPLEFTFIRE. NOOP takes no key."""
    return {
        tuple(key for word, key in _JOYSTICK.items() if word in meaning): action
        for action, meaning in enumerate(meanings)
    }
