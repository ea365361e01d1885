"""One adapter for each simulator. Nothing here is imported until a preset names it."""
