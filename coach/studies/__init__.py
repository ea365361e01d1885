"""Comparisons and hyperparameter sweeps, which both train many runs."""
