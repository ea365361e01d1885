"""Keys for play, in the form of gymnasium's `get_keys_to_action`. Coach adds the arrow keys."""

from collections.abc import Sequence

KeyCombination = tuple[str, ...]

UP, LEFT, DOWN, RIGHT, FIRE = "w", "a", "s", "d", " "
_JOYSTICK = {"UP": UP, "LEFT": LEFT, "DOWN": DOWN, "RIGHT": RIGHT, "FIRE": FIRE}


def joystick(meanings: Sequence[str]) -> dict[KeyCombination, int]:
    """For actions with names such as UPLEFTFIRE. NOOP takes no key."""
    return {
        tuple(key for word, key in _JOYSTICK.items() if word in meaning): action
        for action, meaning in enumerate(meanings)
    }
