import signal

import click


@click.command()
def command() -> None:
    """Fly a simulated engine: quiet while healthy, then a fault found and named.

    The samples and alerts pass over real sockets, through a daemon that runs in a temporary
    folder. The exit status is 1 unless all goes as described.

    \b
    Example:
      onwing demo
    """
    from monitor.demo.show import demonstrate

    # Stop as for Ctrl-C, so that the daemon and its folder do not outlive this process.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    demonstrate(click.echo)
