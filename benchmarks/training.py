"""How long `onwing train` takes, from the shell: python -m benchmarks.training"""

import tempfile
from pathlib import Path

from benchmarks.daemon_rig import channels as configuration
from benchmarks.daemon_rig import toml
from benchmarks.scan import from_shell, write
from benchmarks.timing import machine, print_table

SIZES = [(8, 15), (32, 1), (32, 15), (32, 150), (128, 15), (512, 1)]  # channels, hours at 1 Hz


def time_training(folder: Path, channels: int, hours: int) -> tuple[str, str]:
    logs = [write(folder / f"{hour}.csv", 3600, channels, seed=hour) for hour in range(hours)]
    (folder / "engine.toml").write_text(toml(configuration(channels)))
    return from_shell("train", "-c", folder / "engine.toml", "-o", folder / "model", *logs)


def main() -> None:
    print(machine())
    table = []
    for channels, hours in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            table.append((channels, hours, *time_training(Path(folder), channels, hours)))
    print_table(["Channels", "Hours", "train", "Peak memory"], table)


if __name__ == "__main__":
    main()
