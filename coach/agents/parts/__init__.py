"""What every agent is made of, beneath its algorithm."""
