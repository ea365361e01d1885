"""Refusing what cannot be combined with a game of several agents, before the first step."""

from coach.env_spec import MEASUREMENTS
from coach.errors import InputError
from coach.parameters import Preset
from coach.preprocessing.interface import Interface
from coach.preprocessing.observer import Measurements
from coach.runs.reader import SavedRun

_PREPROCESSING = (
    "observation_stack_size",
    "desired_observation_width",
    "desired_observation_height",
    "grayscale",
    "crop_observation",
)


def require_game_preset(preset: Preset) -> None:
    """Refuse the fields of the run as a whole that only one agent's environment can honour."""
    visualization = vars(preset.visualization)
    wanted = {
        "collect_while_learning": vars(preset)["collect_while_learning"],
        "agent.info_keys": vars(preset.agent)["info_keys"],
        "visualization.plot_action_values_online": visualization["plot_action_values_online"],
    }
    for field, is_wanted in wanted.items():
        if is_wanted:
            raise InputError(f"{field} does not work in a game of several agents. Remove it.")


def require_seat_agent(preset: Preset, interface: Interface) -> None:
    """Refuse an agent that needs more than a seat in a game gives it."""
    agent = vars(preset.agent)
    measurements = Measurements(MEASUREMENTS in agent["input_types"], with_return=False)
    if preset.agent._asks_autopilot:
        raise InputError("This agent learns from an autopilot, and a game has none.")
    if not agent["collect_new_data"] or agent["load_memory_from_file_path"]:
        raise InputError(
            "This agent learns from a dataset, and datasets hold one agent's episodes. Choose an "
            "agent that plays, such as ClippedPPO or DQN."
        )
    if agent["hindsight_goals"]:
        raise InputError("agent.hindsight_goals needs a goal environment, and a game is none.")
    if agent["info_keys"]:
        raise InputError("agent.info_keys reads every step's info, which a game does not pass on.")
    if measurements.unless_in(interface.observation_space).added:
        raise InputError(
            "agent.input_types asks for measurements. In a game, those must be the entry "
            f"{MEASUREMENTS!r} of a Dict observation."
        )


def require_fitting_run(run: SavedRun, own: Preset, seat: Interface, game_preset: Preset) -> None:
    """Refuse a saved policy that learned with other spaces, or with other preprocessing."""
    trained = run.interface()
    for role in ("observation", "action"):
        before, now = (getattr(each, f"{role}_space") for each in (trained, seat))
        if before != now:
            raise InputError(
                f"{run.path} learned with the {role} space {before}, but here it would have {now}."
            )
    for field in _PREPROCESSING:
        before, now = vars(own.env)[field], vars(game_preset.env)[field]
        if before != now:
            raise InputError(
                f"{run.path} learned with env.{field} = {before}, and this preset has {now}. All "
                "policies of a game share its preprocessing."
            )
