"""Asking a worker's environments what their autopilots would do, for an agent that imitates."""

from collections.abc import Sequence

from coach.env_spec import AUTOPILOT_ACTION, MASK, Arrays
from coach.errors import InputError
from coach.preprocessing.actions import ActionCodec
from coach.simulator import Env


class AutopilotLabels:
    """Writes each environment's `autopilot()` beside its observation, as a row of actions.

    Raises:
        InputError: if the unwrapped environments have no such method.
    """

    def __init__(self, envs: Sequence[Env], codec: ActionCodec) -> None:
        self._envs = envs
        self._codec = codec
        if not all(callable(getattr(env.unwrapped, "autopilot", None)) for env in envs):
            raise InputError(
                f"This agent imitates an autopilot, and {type(envs[0].unwrapped).__name__} has "
                "none. Give it a method autopilot() that returns the action for its current "
                "state, or use BC on a recording."
            )

    def write(self, observations: Arrays, slot: int) -> None:
        """Label one slot's current observation, which `observations` already holds."""
        action = self._envs[slot].unwrapped.autopilot()  # type: ignore[attr-defined]
        try:
            observations[AUTOPILOT_ACTION][slot] = self._codec.encode([action])[0]
        except InputError as error:
            raise InputError(f"From the environment's autopilot(): {error}") from None
        if MASK in observations and not self._codec.allows(observations[MASK][slot], action):
            raise InputError(f"The environment's autopilot() chose {action}, which is masked.")
