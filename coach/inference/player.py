"""A saved run as the player of a recording or a benchmark."""

from coach.demonstrations import Moment, Move, Player
from coach.demonstrations.space_mismatch import find_mismatch
from coach.env_spec import MASK
from coach.errors import InputError
from coach.inference.policy import load_policy
from coach.parameters import Preset
from coach.preprocessing.actions import ActionCodec
from coach.preprocessing.observer import Measurements
from coach.runs.reader import SavedRun
from coach.simulator import Env, Simulator


class TrainedPlayer(Player):
    """Plays with a checkpoint's policy. `deterministic` is passed to `Policy.act`."""

    def __init__(
        self, run: SavedRun, checkpoint: str, preset: Preset, deterministic: bool | None = None
    ) -> None:
        self.name = f"{type(preset).__name__}, {checkpoint} checkpoint"
        self._run = run
        self._checkpoint = checkpoint
        self._preset = preset
        self._deterministic = deterministic

    def open(self, simulator: Simulator, env: Env) -> None:
        trained = self._run.interface().action_space
        if mismatch := find_mismatch("action", trained, env.action_space):
            raise InputError(f"The run {self._run.path} cannot play this level: {mismatch}.")
        wanted = Measurements.wanted_by(self._preset.agent)
        self._measurements = wanted.unless_in(env.observation_space)
        self._has_discrete_actions = bool(ActionCodec(trained).choices)
        self._policy = load_policy(self._run.path, self._checkpoint, preset=self._preset)

    def begin(self, seed: int) -> None:
        self._policy.reset()

    def act(self, moment: Moment) -> Move:
        mask = moment.info.get(MASK) if self._has_discrete_actions else None
        observation = self._measurements.add(*moment)
        action = self._policy.act(observation, mask, deterministic=self._deterministic)
        return Move(action, action)
