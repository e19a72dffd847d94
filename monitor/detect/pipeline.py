"""The two stages in a row, for everything that is not the daemon."""

from monitor.config import Config
from monitor.detect.judge import Judge, Judged
from monitor.detect.screen import Screen
from monitor.model import Model
from monitor.samples import Block


class Pipeline:
    def __init__(self, config: Config, model: Model | None = None) -> None:
        self.screen = Screen(config, model)
        self.judge = Judge(config, model)

    def process(self, block: Block, explain: bool = False, learn: bool = True) -> Judged:
        return self.judge.process(self.screen.process(block, learn), explain=explain)
