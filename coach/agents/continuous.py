"""What the off-policy agents for continuous actions share."""

from coach.agents.from_replay import FromReplay
from coach.agents.targets import WithTarget
from coach.env_spec import Array, EnvironmentSpec
from coach.errors import InputError
from coach.parameters import Preset
from coach.parameters.exploration import BY_NOISE


class ContinuousControl(WithTarget, FromReplay):
    """Seeks the action with the highest value, between the bounds."""

    acts_by = "policy"
    explores_by: tuple[str, ...] = BY_NOISE

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        name = type(self).__name__
        if env_spec.discrete_sizes:
            raise InputError(
                f"{name} follows the slope of a value, so its actions must be continuous, and this "
                "environment has discrete ones. Use ClippedPPO; or with no continuous part, DQN."
            )
        if not all(env_spec.is_bounded):
            raise InputError(
                f"{name} would follow its value's slope without end, as the action space has an "
                "open side. Give the space both bounds, or use ClippedPPO."
            )
        super().__init__(preset, env_spec, envs, seed)

    def finish(self, chosen: Array) -> Array:
        """What is stored is what the environment got."""
        return chosen.clip(-1, 1)
