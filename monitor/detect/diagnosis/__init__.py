"""Names the likely fault: features, several classifiers, and the fusion of their opinions."""

from monitor.detect.diagnosis.diagnoser import HEALTHY, UNKNOWN, Diagnoser

__all__ = ["HEALTHY", "UNKNOWN", "Diagnoser"]
