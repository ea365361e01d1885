"""The checks of `coach doctor`, on a preset before training or on a run's folder."""
