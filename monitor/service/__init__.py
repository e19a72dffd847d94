"""The daemon: sockets, processes, journal, checkpoints, control and health."""
