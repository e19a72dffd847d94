"""onwing: a streaming anomaly monitor for aircraft engines."""
