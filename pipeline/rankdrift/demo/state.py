"""What the demo knows: the latest outputs, the producer's truth, and the worker's errors."""

import time
import urllib.request
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field

from prometheus_client.parser import text_string_to_metric_families

from rankdrift.messages.outputs import Consensus, Drift, Mixture, Output, Prediction

BALLOTS, EXAMPLES, CAMPS = "demo-market", "demo-customers", "demo-voters"
ARENA = "demo-arena"
HISTORY = 30

_loopback = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class DemoState:
    broker_note: str
    urls: dict[str, str] = field(default_factory=dict)
    """Those of the "Metrics" and the "Page", once they are served."""
    truth: list[str] = field(default_factory=list)
    consensus: Consensus | None = None
    mixture: Mixture | None = None
    alerts: deque[Drift] = field(default_factory=lambda: deque(maxlen=3))
    predictions: deque[Prediction] = field(default_factory=lambda: deque(maxlen=3))
    history: dict[str, deque[float]] = field(
        default_factory=lambda: defaultdict(lambda: deque(maxlen=HISTORY))
    )
    """Recent values by metric name, one a second."""
    scraped_at: float = 0.0

    def note(self, message: Output) -> None:
        match message:
            case Consensus() if message.stream == BALLOTS:
                self.consensus = message
            case Drift() if message.stream == BALLOTS:
                self.alerts.append(message)
            case Prediction() if message.stream == EXAMPLES:
                self.predictions.append(message)
            case Mixture() if message.stream == CAMPS:
                self.mixture = message

    def scrape(self) -> None:
        if "Metrics" not in self.urls or time.monotonic() - self.scraped_at < 1:
            return
        self.scraped_at = time.monotonic()
        with suppress(OSError), _loopback.open(self.urls["Metrics"], timeout=1) as response:
            for family in text_string_to_metric_families(response.read().decode()):
                for sample in family.samples:
                    if sample.labels.get("stream") in (BALLOTS, EXAMPLES):
                        name = sample.name.removeprefix("rankdrift_")
                        self.history[name].append(sample.value)
