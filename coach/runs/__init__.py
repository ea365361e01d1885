"""The run folder: writing and reading its config, logs and checkpoints."""
