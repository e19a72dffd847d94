"""The daemon's speed, latency and footprint: `python -m benchmarks.daemon`.

Everything is by wall time, through real sockets, with all detectors and a trained model. The
publisher shares the machine, so run this on two cores that have nothing else to do.
"""

import argparse
import contextlib
import math
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import msgpack
import numpy as np
import zmq

from benchmarks.daemon_latency import bare_relay, latencies
from benchmarks.daemon_rig import LIMIT, Rig, channels, free_address, healthy
from benchmarks.timing import Comparison, duration, machine, print_comparisons, print_table
from monitor import wire
from monitor.client import Publisher
from monitor.config import parse_config
from monitor.ground.training import train
from monitor.model import Model
from monitor.samples import Block
from monitor.sockets import Sockets

WARM_UP = 2000  # rows of each asset, after which its own baseline is learned
ROUNDS = 3
TOO_FAST = ("recording",)  # it spares the flash by a cap on bytes a second, which a replay passes

Message = tuple[bytes, bytes]
Figure = tuple[str, str, str]  # what, measured, target


@cache
def model_for(count: int) -> Model:
    logs = [
        Block(f"e{seed}", np.arange(3000.0), healthy(3000, count, seed), new_log=True)
        for seed in range(100, 104)
    ]
    return train(parse_config(channels(count)), logs)[0]


@contextlib.contextmanager
def rig_for(count: int, **sections: Any) -> Iterator[Rig]:
    bus = {"sensors": [f"tcp://{free_address()}"], "alerts": f"tcp://{free_address()}"}
    table = channels(count) | {"bus": bus} | sections
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder), table, model_for(count)) as rig:
        yield rig


def warm_up(rig: Rig, assets: int) -> None:
    names = rig.config.names
    with rig.publisher() as publisher:
        for asset in range(assets):
            values = healthy(WARM_UP, len(names), asset)
            publisher.send_block(f"e{asset}", np.arange(WARM_UP), values, names)


def named_messages(rig: Rig, assets: int, rows: int, start: int) -> list[Message]:
    """The assets take turns, as on a live bus."""
    messages, names = [], rig.config.names
    for row, values in enumerate(healthy(rows, len(names), start).tolist()):
        step = start + row // assets
        sample = {"t": float(step), "seq": step, "values": dict(zip(names, values, strict=True))}
        messages.append((wire.topic(wire.SENSORS, f"e{row % assets}"), msgpack.packb(sample)))
    return messages


def send_all(socket: "zmq.Socket[bytes]", messages: list[Message]) -> None:
    send, more = socket.send, int(zmq.SNDMORE)
    for topic, payload in messages:
        send(topic, more)
        send(payload)


def checked(rig: Rig, samples: int, excused: Collection[str] = ()) -> None:
    status = rig.status()
    counts = [status[key] for key in ("samples", "rejected", "lost", "shed")]
    states = {health["state"] for health in status["assets"].values()}
    problems = status["problems"].keys() - set(excused)
    if counts != [samples, 0, 0, 0] or problems or "learning" in states:
        found = counts, states, status["problems"]
        raise RuntimeError(f"the daemon did not judge all {samples} samples: {found}")


def named_seconds(assets: int, rows: int = 100_000) -> float:
    """For each message, from the first being sent until the last is judged and journalled."""
    with rig_for(32) as rig, contextlib.closing(Sockets()) as sockets:
        warm_up(rig.start(), assets)
        bus = sockets.bind(zmq.XPUB, rig.config.bus.sensors[0], xpub_nodrop=1)
        while bus.recv() != b"\x01" + wire.SYNC:
            pass
        best = math.inf
        for done in range(ROUNDS):
            messages = named_messages(rig, assets, rows, WARM_UP + done * rows // assets)
            started = time.perf_counter()
            send_all(bus, [*messages, (wire.SYNC + b"%d" % done, b"")])
            while bus.recv() != b"\x01" + wire.SYNCED + b"%d" % done:
                pass
            best = min(best, time.perf_counter() - started)
        checked(rig, assets * WARM_UP + ROUNDS * rows, TOO_FAST)
    return best / rows


def receive_loop_seconds(rows: int = 100_000) -> float:
    """The peer at its best: every message already waits in its queue."""
    with rig_for(32) as rig, contextlib.closing(Sockets()) as sockets:
        messages, best = named_messages(rig, 1, rows, 0), math.inf
        bus = sockets.bind(zmq.XPUB, rig.config.bus.sensors[0], sndhwm=0)
        peer = sockets.connect(zmq.SUB, rig.config.bus.sensors[0], rcvhwm=0)
        peer.subscribe(wire.SENSORS)
        bus.recv()
        for _ in range(ROUNDS):
            send_all(bus, messages)
            time.sleep(0.5)
            started = time.perf_counter()
            for _ in range(rows):
                msgpack.unpackb(peer.recv_multipart()[1])
            best = min(best, time.perf_counter() - started)
    return best / rows


def packed_seconds(rows: int = 200_000) -> float:
    with rig_for(32) as rig:
        publisher, best = rig.publisher(), math.inf
        rig.start()
        for done in range(ROUNDS + 1):
            t, values = np.arange(rows) + float(done * rows), healthy(rows, 32, done)
            started = time.perf_counter()
            publisher.send_block("e0", t, values, rig.config.names)
            publisher.flush()
            best = min(best, time.perf_counter() - started) if done else best
        checked(rig, (ROUNDS + 1) * rows, TOO_FAST)
    return best / rows


def river_seconds(rows: int = 10_000) -> float:
    from river.anomaly import HalfSpaceTrees

    values = healthy(rows, 32)
    scaled = (values - values.min(0)) / np.ptp(values, axis=0)
    samples, best = [dict(enumerate(row)) for row in scaled.tolist()], math.inf
    detector = HalfSpaceTrees(seed=0)
    for _ in range(ROUNDS):
        started = time.perf_counter()
        for sample in samples:
            detector.score_one(sample)
            detector.learn_one(sample)
        best = min(best, time.perf_counter() - started)
    return best / rows


def compare() -> list[Comparison]:
    loop, river = receive_loop_seconds(), river_seconds()
    return [
        Comparison("Daemon, 32 named values", named_seconds(1), "receive and unpack", loop, 1 / 3),
        Comparison("Daemon, packed blocks", packed_seconds(), "river HalfSpaceTrees", river, 8),
    ]


def latency(seconds: int = 40) -> Iterator[Figure]:
    """With a checkpoint each second."""
    with rig_for(32, state={"checkpoint_every": 1}) as rig:
        with bare_relay(rig):
            floor = latencies(rig, seconds)
        warm_up(rig.start(), 1)
        waits = latencies(rig, seconds)
    for name, percent in (("median", 50), ("99th percentile", 99)):
        ours, relay = (float(np.percentile(w, percent)) for w in (waits, floor))
        measured = f"{duration(ours)}, {ours / relay:.2f}x a bare relay's {duration(relay)}"
        yield f"Limit to subscriber, {name}", measured, "1.3x"


def fast_bus_share(rows: int, seconds: int = 20) -> float:
    """Of a core, for 64 channels at 1 kHz in real time, in packed blocks of so many rows."""
    with rig_for(64) as rig, Publisher(rig.config.bus.sensors[0]) as publisher:
        second = healthy(1000, 64)
        rig.start()
        publisher.wait()
        started, before = time.perf_counter(), rig.cpu_seconds()
        for first in range(0, 1000 * seconds, rows):
            time.sleep(max(started + first / 1000 - time.perf_counter(), 0))
            t, values = (first + np.arange(rows)) / 1000, second[first % 1000 :][:rows]
            publisher.send_block("e0", t, values, rig.config.names)
        publisher.flush()
        share = (rig.cpu_seconds() - before) / (time.perf_counter() - started)
        checked(rig, 1000 * seconds)
    return share


def footprint(idle_seconds: float = 20.0) -> tuple[int, float]:
    """Proportional bytes with 4 assets of 64 channels, and the share of a core with an idle bus."""
    with rig_for(64) as rig:
        publisher = rig.publisher()
        rig.start()
        for asset in range(4):
            values = healthy(20_000, 64, asset)
            publisher.send_block(f"e{asset}", np.arange(len(values)), values, rig.config.names)
        publisher.flush()
        rig.until(lambda status: status["assets"]["e3"]["state"] == "stale")
        before = rig.cpu_seconds()
        time.sleep(idle_seconds)
        return rig.proportional(), (rig.cpu_seconds() - before) / idle_seconds


def first_verdict_seconds() -> float:
    """From launch to a subscriber's event, with state to restore and the kernels cached."""
    with rig_for(32) as rig:
        warm_up(rig.start(), 4)
        rig.stop()
        publisher, subscriber = rig.publisher(), rig.subscriber()
        started = time.perf_counter()
        rig.launch()
        publisher.send("e0", WARM_UP, {"c000": 2 * LIMIT}, new_log=True)
        while not any(event["kind"] == "limit" for event in subscriber.poll(0.02)):
            pass
        return time.perf_counter() - started


def size() -> Iterator[Figure]:
    memory, idle = footprint()
    yield "Proportional set size, 4 assets of 64 channels", f"{memory / 1e6:.0f} MB", "160 MB"
    yield "CPU with an idle bus", f"{idle:.2%} of a core", "1%"
    yield "Start to first verdict", duration(first_verdict_seconds()), "3 s"


def fast_bus() -> Iterator[Figure]:
    for rows in (100, 20):
        work = f"CPU for 64 channels at 1 kHz, {rows} rows a message"
        yield work, f"{fast_bus_share(rows):.2%} of a core", "2%"


def _print_figures(figures: Iterator[Figure]) -> None:
    print_table(("Figure", "Measured", "At most"), figures)


def _print_growth() -> None:
    growth = [(assets, duration(named_seconds(assets))) for assets in (1, 10, 100, 1000)]
    print_table(("Assets of 32 channels", "Each named message"), growth)


PARTS: dict[str, Callable[[], None]] = {
    "speed": lambda: print_comparisons(compare()),
    "latency": lambda: _print_figures(latency()),
    "size": lambda: _print_figures(size()),
    "bus": lambda: _print_figures(fast_bus()),
    "assets": _print_growth,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    parts = parser.parse_args().parts or list(PARTS)
    if unknown := set(parts) - set(PARTS):
        parser.error(f"no part is named {', '.join(unknown)}")
    print(machine())
    for part in parts:
        print(flush=True)
        PARTS[part]()


if __name__ == "__main__":
    main()
