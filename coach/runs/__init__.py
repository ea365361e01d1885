"""The run folder and its checkpoints: writing them, reading them, and older versions of them."""
