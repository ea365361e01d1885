"""The fields of what a run writes and shows."""

from coach.parameters.base import Parameters
from coach.parameters.kinds import Count, Natural, Positive


class VisualizationParameters(Parameters):
    """What a run writes and shows."""

    dump_csv: bool = True
    """Write `episodes.csv`."""
    dump_signals_to_csv_every_x_episodes: Count = 5
    """Episodes between flushes of it."""
    tensorboard: bool = False
    """Write TensorBoard events; what `-tb` sets."""
    dump_gifs: bool = True
    """Film the start of the final evaluation: `evaluation.trace`, which the dashboard steps
    through, and `evaluation.gif` where the agent sees images."""
    dump_best_gifs: bool = False
    """Keep in `gifs/` a GIF of each evaluation that is the best so far, and have the environment
    draw itself for every film; what `-dg` sets."""
    render: bool = False
    """Show the environment in a window; what `-r` sets."""
    render_observation: bool = False
    """Show in that window what the agent gets, after preprocessing."""
    plot_action_values_online: bool = False
    """Show in that window each action's probability or value, and plot the state's value."""
    max_fps_for_human_control: Positive = 10
    """Steps a second in keyboard play."""

    # Kept so that presets written for Coach 0.9 load

    record_video_every: Natural = 1000
    """No effect."""
    video_path: str | None = None
    """No effect."""
    show_saliency_maps_every_num_episodes: Natural = 1000000000
    """No effect."""
    print_summary: bool = False
    """No effect."""
