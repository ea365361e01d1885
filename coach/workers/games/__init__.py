"""Stepping PettingZoo games in a worker, each as one environment. PettingZoo is not imported."""
