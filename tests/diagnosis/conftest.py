import pytest

from monitor.ground.diagnosis.training import train_diagnosis
from monitor.ground.training import train
from tests.diagnosis.rig import CONFIG, FAULTS, run


@pytest.fixture(scope="session")
def base():
    return train(CONFIG, [run(seed, 600) for seed in range(4)])[0]


@pytest.fixture(scope="session")
def trained(base):
    """(model, report) from healthy runs and runs that are faulty from their first row."""
    faults = 3 * [None, *FAULTS]
    logs = [run(10 + seed, 100, fault, onset=0) for seed, fault in enumerate(faults)]
    return train_diagnosis(CONFIG, base, logs)


@pytest.fixture(scope="session")
def model(trained):
    return trained[0]
