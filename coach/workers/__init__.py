"""Stepping and preprocessing environments, in this process or in others. No TensorFlow."""
