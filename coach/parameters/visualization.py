"""The fields of what a run writes and shows."""

from coach.parameters.base import Parameters
from coach.parameters.kinds import Count, Natural, Positive


class VisualizationParameters(Parameters):
    """What a run writes and shows."""

    dump_csv: bool = True
    """Write `episodes.csv`."""
    dump_signals_to_csv_every_x_episodes: Count = 5
    """Flush that file after this many episodes."""
    tensorboard: bool = False
    """Write TensorBoard events (`-tb`)."""
    mlflow: bool = False
    """Send the run's parameters, metrics and GIFs to MLflow. It needs the extra `mlflow`."""
    wandb: bool = False
    """Send them to Weights & Biases. It needs the extra `wandb`."""
    dump_gifs: bool = True
    """Record the start of the final evaluation as `evaluation.trace`, for the dashboard, and as
    `evaluation.gif` if the agent sees images."""
    dump_best_gifs: bool = False
    """Save a GIF in `gifs/` whenever an evaluation is the best so far, and have the environment
    render itself for every recording (`-dg`)."""
    render: bool = False
    """Show the environment in a window (`-r`)."""
    render_observation: bool = False
    """Show the preprocessed observation in that window."""
    plot_action_values_online: bool = False
    """Show each action's probability or value in that window, and plot the state's value."""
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
