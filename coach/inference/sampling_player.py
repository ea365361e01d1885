"""A saved run as a player that samples its actions, and tells their probabilities."""

from gymnasium import spaces

from coach.demonstrations import Moment, Move
from coach.demonstrations.progress import Say
from coach.env_spec import MASK
from coach.errors import InputError
from coach.inference.player import TrainedPlayer
from coach.parameters import Preset
from coach.runs.reader import SavedRun
from coach.simulator import Env, Simulator


class SamplingPlayer(TrainedPlayer):
    """Acts as the agent does at the end of its exploration. `notify` is told what it cannot log."""

    def __init__(self, run: SavedRun, checkpoint: str, preset: Preset, notify: Say) -> None:
        super().__init__(run, checkpoint, preset, deterministic=False)
        self.name += ", sampled"
        self._notify = notify
        self._first_action: int | None = None
        """The start of the `Discrete` space, as long as probabilities can be had."""

    def open(self, simulator: Simulator, env: Env) -> None:
        super().open(simulator, env)
        if isinstance(env.action_space, spaces.Discrete):
            self._first_action = int(env.action_space.start)
        else:
            self._notify("Probabilities are recorded only for a Discrete action space.")

    def act(self, moment: Moment) -> Move:
        if self._first_action is None:
            return super().act(moment)
        try:
            observation = self._measurements.add(*moment)
            chances = self._policy.probabilities(observation, moment.info.get(MASK))
        except InputError:
            if self.action_probability is not None:
                raise
            move = super().act(moment)  # which raises too, unless only the formula is lacking
            self._notify("This agent's exploration has no known probabilities to record.")
            self._first_action = None
            return move
        move = super().act(moment)
        self.action_probability = float(chances[move.driven - self._first_action])
        return move
