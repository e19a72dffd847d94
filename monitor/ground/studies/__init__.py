"""Experiments on simulated data, which drive the monitor's own rank test and fuser."""
