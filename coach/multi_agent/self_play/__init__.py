"""Self-play: training against earlier copies, and evaluating against fixed opponents."""
