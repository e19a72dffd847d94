import pytest
from click.testing import CliRunner

from monitor.cli import main


@pytest.fixture
def study():
    return lambda *args: CliRunner().invoke(
        main, ["study", *map(str, args)], catch_exceptions=False
    )
