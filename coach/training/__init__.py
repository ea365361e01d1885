"""Training: the loop and its parts, which collect, evaluate, record, save and stop."""
