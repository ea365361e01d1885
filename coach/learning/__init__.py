"""Running an agent's `train_step`: optimizers, target networks, devices and compilation."""
