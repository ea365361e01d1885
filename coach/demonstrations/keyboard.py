"""Recording a person's play."""

from collections.abc import Callable

from coach.catalog import PresetLike, find_preset
from coach.demonstrations import layout
from coach.demonstrations.players import Moment, Move, Player
from coach.demonstrations.progress import Say
from coach.demonstrations.recorder import Recording, blaming_the_environment, record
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
    """Play the preset's environment in a window, and save that as a dataset.

    Esc or closing the window ends it. So does Ctrl-C, which is raised again after saving. The
    arguments are those of `record`. By default, `path` is a new folder in `datasets/`, and the
    limits are the preset's `num_episodes` and `num_env_steps`.
    """
    chosen = validate(find_preset(preset))
    name = type(chosen).__name__
    return record(
        chosen,
        layout.new_folder(name) if path is None else path,
        _Person(name, chosen.visualization.max_fps_for_human_control, say, stop),
        episodes=chosen.num_episodes if episodes is None else episodes,
        steps=chosen.num_env_steps if steps is None else steps,
        seed=seed,
        say=say,
        stop=stop,
    )


class _Person(Player):
    name = "human"

    def __init__(self, title: str, rate: float, say: Say, stop: Callable[[], bool]) -> None:
        self._title, self._rate, self._say, self._stop = title, rate, say, stop
        self._agent: HumanAgent | None = None
        self._episode = 0

    def open(self, simulator: Simulator, env: Env) -> None:
        self._env = env
        self._renders = "rgb_array" in env.metadata.get("render_modes", ())
        if self._renders and env.render_mode != "rgb_array":
            env.unwrapped.render_mode = "rgb_array"
        self._parts = Preprocessor(env.observation_space, GymVectorObservation(), "nearest")
        self._agent = HumanAgent(env, self._rate, self._stop)
        for line in filter(None, [simulator.play_notice, *self._agent.instructions()]):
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
        with blaming_the_environment():
            picture: Array | None = self._env.render() if self._renders else None  # type: ignore[assignment]
        if picture is None:
            picture = self._parts.picture(moment.observation)
        return str(moment.observation) if picture is None else picture
