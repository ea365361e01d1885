"""Recording keyboard play."""

from collections.abc import Callable

from coach.catalog import PresetLike, find_preset
from coach.demonstrations import layout
from coach.demonstrations.players import Moment, Move, Player
from coach.demonstrations.progress import Say
from coach.demonstrations.recorder import Recording, environment_errors, record
from coach.env_spec import MASK, Array
from coach.human import HumanAgent
from coach.parameters import GymVectorObservation, Preset
from coach.parameters.validation import validate
from coach.preprocessing.observations import Preprocessor
from coach.simulator import Env, Simulator


def is_played(preset: Preset) -> bool:
    """Whether the preset asks for the keyboard, and not for training."""
    kind = vars(preset.agent).get("type")
    named = isinstance(kind, str) and kind.lower() == HumanAgent.__name__.lower()
    return named or kind is HumanAgent or preset.env.human_control is True


def play(
    preset: PresetLike,
    path: layout.DatasetPath | None = None,
    *,
    episodes: int | None = None,
    steps: int | None = None,
    seed: int | None = None,
    say: Say = print,
    stop: Callable[[], bool] = lambda: False,
) -> Recording:
    """Play the preset's environment in a window, and save the episodes as a dataset.

    Esc or closing the window ends it. So does Ctrl-C, which is raised again after saving.

    Args:
        preset: a shipped preset's name, `file.py:Class`, a class or an instance.
        path: the dataset's folder, which must be new or empty. By default, one in `datasets/`.
        episodes: stop after this many episodes; by default the preset's `num_episodes`.
        steps: stop after this many steps; by default the preset's `num_env_steps`.
        seed: makes the episodes repeat. By default the preset's, or else a random one.
        say: is called with each line of instructions and progress.
        stop: is called regularly, and ends the recording by returning True.

    Returns:
        The dataset's path, and the length and return of each episode.

    Raises:
        InputError: if there is no display, the folder is taken, or the action space has no keys.
    """
    chosen = validate(find_preset(preset))
    name = type(chosen).__name__
    return record(
        chosen,
        layout.new_folder(name) if path is None else path,
        _KeyboardPlayer(name, chosen.visualization.max_fps_for_human_control, say, stop),
        episodes=chosen.num_episodes if episodes is None else episodes,
        steps=chosen.num_env_steps if steps is None else steps,
        seed=seed,
        say=say,
        stop=stop,
    )


class _KeyboardPlayer(Player):
    """Shows the environment in a window, and acts on the keys that are pressed."""

    name = "human"

    def __init__(self, title: str, rate: float, say: Say, stop: Callable[[], bool]) -> None:
        self._title = title
        self._steps_per_second = rate
        self._say = say
        self._stop = stop
        self._agent: HumanAgent | None = None
        self._episode = 0

    def open(self, simulator: Simulator, env: Env) -> None:
        self._env = env
        self._renders = "rgb_array" in env.metadata.get("render_modes", ())
        if self._renders and env.render_mode != "rgb_array":
            env.unwrapped.render_mode = "rgb_array"
        self._preprocessor = Preprocessor(env.observation_space, GymVectorObservation(), "nearest")
        self._agent = HumanAgent(env, self._steps_per_second, self._stop)
        if simulator.play_notice:
            self._say(simulator.play_notice)
        for line in self._agent.instructions():
            self._say(line)

    def begin(self, seed: int) -> None:
        self._episode += 1

    def act(self, moment: Moment) -> Move | None:
        assert self._agent
        title = f"Coach: {self._title}, episode {self._episode}, return {moment.score:,.6g}"
        action = self._agent.act(self._view(moment), title, moment.info.get(MASK))
        return None if action is None else Move(action, action)

    def close(self) -> None:
        if self._agent:
            self._agent.close()

    def _view(self, moment: Moment) -> Array | str:
        """What the environment draws, or else the observation's image, or else its numbers."""
        with environment_errors():
            picture: Array | None = self._env.render() if self._renders else None  # type: ignore[assignment]
        if picture is None:
            picture = self._preprocessor.picture(moment.observation)
        return str(moment.observation) if picture is None else picture
