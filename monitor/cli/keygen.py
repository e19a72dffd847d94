import os
from pathlib import Path

import click


@click.command()
@click.argument("name", type=click.Path(dir_okay=False, path_type=Path))
def command(name: Path) -> None:
    """Make a CURVE key pair: NAME.key to hand out, and NAME.key_secret to keep.

    \b
    Example:
      onwing keygen keys/daemon
    """
    import zmq.auth

    public, secret = (Path(f"{name}.{ending}") for ending in ("key", "key_secret"))
    for path in (public, secret):
        if os.path.lexists(path):
            raise click.ClickException(f"{path} exists, and is left as it is")
    name.parent.mkdir(parents=True, exist_ok=True)
    secret.touch(0o600, exist_ok=False)  # private before the key is in it
    zmq.auth.create_certificates(name.parent, name.name)
    click.echo(f"Public key: {public}\nSecret key: {secret}")
