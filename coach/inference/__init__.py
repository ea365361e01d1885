"""Using a trained run: loading its policy, evaluating it and filming it."""
