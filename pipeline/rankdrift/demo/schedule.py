"""Which processes the demo runs, and when each starts."""

from rankdrift.demo.processes import ChildProcesses
from rankdrift.demo.state import ARENA, BALLOTS, CAMPS, EXAMPLES
from rankdrift.settings.connection import Connection

_MAIN, _PRODUCE = "rankdrift.cli.main", "rankdrift_producers.cli"
_PRODUCERS = {
    "mallows": f"--stream {BALLOTS} --rate 40 --every 200 --items ash,birch,cedar,elm,fir,oak,yew",
    "labels": f"--stream {EXAMPLES} --rate 20 --every 400 --items bike,bus,car,taxi,train,tram",
    "mixture": f"--stream {CAMPS} --rate 60",
    "arena": f"--stream {ARENA} --rate 150",
}


class Schedule:
    """On a first run each model must be compiled. The order here shows the consensus soonest."""

    def __init__(
        self, children: ChildProcesses, connection: Connection, metrics_port: int, port: int
    ) -> None:
        self.urls: dict[str, str] = {}
        """Those of the "Metrics" and the "Page", once they are served."""
        self._children, self._port = children, port
        self._flags = ["--brokers", connection.brokers, "--prefix", connection.prefix]
        worker = ["worker", *self._flags, "--metrics-port", str(metrics_port)]
        children.start("worker", _MAIN, worker, log_level="info", history_every="1s")
        children.start("compile", _MAIN, ["compile", "kfc"])
        self._produce("mallows")
        self._produce("mixture")

    def advance(self, live: bool) -> None:
        """Start what is due. The demo is `live` once it has a consensus."""
        self._children.check()
        for name, label in ("worker", "Metrics"), ("serve", "Page"):
            if label not in self.urls and (url := self._children.url(name)):
                self.urls[label] = url
        if live and "serve" not in self._children:
            serve = ["serve", *self._flags, "--port", str(self._port)]
            self._children.start("serve", _MAIN, serve, log_level="info")
            self._children.start("refit", _MAIN, ["refit", *self._flags], refit_seconds="3")
        # Earlier, examples would make the worker compile KFC itself and hold up the ballots.
        if "labels" not in self._children and self._children.finished("compile"):
            self._produce("labels")
            self._children.start("compile pairs", _MAIN, ["compile", "pairwise"])
        if "arena" not in self._children and self._children.finished("compile pairs"):
            self._produce("arena")

    def _produce(self, name: str) -> None:
        self._children.start(name, _PRODUCE, [name, *self._flags, *_PRODUCERS[name].split()])
