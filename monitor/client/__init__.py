"""Publish samples to the daemon, and follow its events."""

from monitor.client.publisher import Publisher
from monitor.client.subscriber import Subscriber
from monitor.sockets import Keys, NoAnswer

__all__ = ["Keys", "NoAnswer", "Publisher", "Subscriber"]
