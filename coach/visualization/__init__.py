"""Showing a run: the live window, films, traces and the learning curve."""
