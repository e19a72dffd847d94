"""Ground tools: logs, training, calibration, diagnosis, evaluation and reports."""
