"""A simulated engine, and the demonstration that flies it."""
