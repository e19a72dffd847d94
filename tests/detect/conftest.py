from dataclasses import replace

import numpy as np
import pytest

from monitor.config import parse_config
from monitor.demo.simulator import CONFIG, fly
from monitor.detect.pipeline import Pipeline
from monitor.ground.training import train
from monitor.samples import Block


def configure(channels, **sections):
    """`channels` is a table of them, or their names as one letter each."""
    table = {name: {} for name in channels} if isinstance(channels, str) else channels
    return parse_config({"channels": table, **sections})


def noise(rows, channels=3, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, channels)) + 100


def block(values, t=None, seq=None, asset="e"):
    values = np.array(values, float).reshape(len(values), -1)
    t = np.arange(len(values)) if t is None else t
    return Block(asset, np.array(t, float), values, None if seq is None else np.array(seq))


def events(config, *blocks, model=None):
    pipeline = Pipeline(config, model)
    return [event for one in blocks for event in pipeline.process(one).events]


def turns(found):
    return [event for event in found if event["state"] != "updated"]


def story(found):
    return [(event["state"], event["kind"], event["channels"][0]) for event in turns(found)]


def altered(config, flight, name, change, start=0, stop=None):
    values = flight.values.copy()
    values[start:stop, config.names.index(name)] += change
    return replace(flight, values=values)


@pytest.fixture(scope="session")
def engine():
    return parse_config(CONFIG)


@pytest.fixture(scope="session")
def fleet_logs():
    """Six engines, two flights each."""
    return [fly(10 * e + f, 1800, asset=f"fleet{e}") for e in range(6) for f in range(2)]


@pytest.fixture(scope="session")
def trained(engine, fleet_logs):
    return train(engine, fleet_logs)


@pytest.fixture(scope="session")
def model(trained):
    return trained[0]
