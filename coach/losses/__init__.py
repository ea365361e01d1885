"""Returns, advantages and losses as pure functions of arrays."""
