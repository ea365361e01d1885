"""Using a trained run: loading its policy, and evaluating it."""
