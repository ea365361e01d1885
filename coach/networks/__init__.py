"""Keras networks assembled from a preset, and the step that trains them."""
