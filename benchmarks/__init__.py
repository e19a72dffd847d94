"""Speed and detection figures. Run one with `python -m benchmarks.<name>`."""
