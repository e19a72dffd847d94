import socket

import pytest

from monitor.service.link import CHUNK, LENGTH, Closed, Link, framed

MESSAGES = [[1, "tick", {2.5: "é"}], b"\x07" * 3 * CHUNK, [], b"\x08" * (CHUNK - 20), {"done": 4}]


@pytest.fixture
def pair():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.setblocking(False)
        theirs.setblocking(False)
        yield Link(ours), Link(theirs)


@pytest.mark.parametrize("size", [LENGTH.size - 3, 1000, CHUNK - 1, CHUNK + 1])
def test_messages_arrive_whole_however_they_are_cut(pair, size):
    sender, receiver = pair
    stream, arrived = b"".join(map(framed, 2 * MESSAGES)), []
    for start in range(0, len(stream), size):
        sender.socket.sendall(stream[start : start + size])
        arrived += receiver.receive() + receiver.receive() + receiver.receive()
    assert arrived == 2 * MESSAGES


def test_what_the_socket_cannot_take_is_sent_later(pair):
    sender, receiver = pair
    sender.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, CHUNK)
    sender.send(*map(framed, 5 * MESSAGES))
    assert sender.unsent
    arrived = []
    for _ in range(1000):
        arrived += receiver.receive()
        sender.send()
    assert arrived == 5 * MESSAGES and not sender.unsent


def test_a_message_cut_short_by_death_is_never_given(pair):
    sender, receiver = pair
    sender.send(framed("whole"), framed("cut short")[:-1])
    sender.socket.close()
    assert receiver.receive() == ["whole"]
    with pytest.raises(Closed):
        receiver.receive()
