"""From an environment's spaces to arrays, and back. Nothing here imports TensorFlow."""
