"""Runs Apache Kafka on loopback without Docker: for `make kafka`, the tests and the benchmarks.

Needs Java 17 or later, and Maven to fetch the jars once.
"""

import argparse
import base64
import fcntl
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

POM = Path(__file__).with_name("pom.xml")
CACHE = Path(__file__).parents[2] / ".cache" / "kafka"
START_SECONDS = 120


def missing_programs() -> list[str]:
    needed = ["java"] if _jar_folder().exists() else ["java", "mvn"]
    return [program for program in needed if shutil.which(program) is None]


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def _jar_folder() -> Path:
    return CACHE / hashlib.sha256(POM.read_bytes()).hexdigest()[:12]


def fetch_jars() -> Path:
    folder = _jar_folder()
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print("Fetching Apache Kafka with Maven (once)...", file=sys.stderr)
            partial = folder.with_suffix(".partial")
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
            subprocess.run(["mvn", "-q", "-B", "-f", POM, *goal], check=True, stdout=sys.stderr)
            partial.rename(folder)
    return folder


class Node:
    """One Kafka process. Its data survives `stop` and `start`."""

    def __init__(
        self,
        folder: Path,
        cluster_id: str,
        properties: dict[str, object],
        classes: Path | None = None,
    ) -> None:
        folder.mkdir(parents=True)
        self.log = folder / "kafka.log"
        self.process: subprocess.Popen[bytes] | None = None
        self._cluster_id, self._classes = cluster_id, classes
        self.data = folder / "data"
        self._config = folder / "server.properties"
        properties = properties | {"log.dirs": self.data}
        self._config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))

    def start(self) -> None:
        # For a quick start rather than for peak speed.
        java = ["java", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        java += ["-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"]
        java += [
            "-cp",
            f"{fetch_jars()}/*" + (f"{os.pathsep}{self._classes}" if self._classes else ""),
        ]
        with self.log.open("ab") as log:
            if not self.data.exists():
                tool = ["kafka.tools.StorageTool", "format", "-t", self._cluster_id]
                subprocess.run(
                    [*java, *tool, "-c", self._config], check=True, stdout=log, stderr=log
                )
            self._log_start = log.seek(0, os.SEEK_END)
            self.process = subprocess.Popen(
                [*java, "kafka.Kafka", self._config], stdout=log, stderr=log
            )

    def wait_until_started(self) -> None:
        assert self.process is not None
        deadline = time.monotonic() + START_SECONDS
        while b"Kafka Server started" not in (text := self.log.read_bytes()[self._log_start :]):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Kafka did not start:\n{text[-3000:].decode(errors='replace')}")
            time.sleep(0.1)

    def stop(self, how: signal.Signals = signal.SIGKILL) -> None:
        if self.process is not None:
            self.process.send_signal(how)
            self.process.wait(START_SECONDS)
            self.process = None


class Cluster:
    """Brokers in KRaft mode, as a context manager. The first is also the controller.

    `classes` is a folder of plug-ins.
    """

    def __init__(
        self,
        folder: Path,
        ports: list[int] | None = None,
        properties: dict[str, object] | None = None,
        extra_listeners: dict[str, int] | None = None,
        classes: Path | None = None,
    ) -> None:
        ports = ports or [free_port()]
        self.address = ",".join(f"127.0.0.1:{port}" for port in ports)
        controller = f"127.0.0.1:{free_port()}"
        cluster_id = base64.b32encode(uuid.uuid4().bytes).decode()[:21] + "A"
        protocols = ["CONTROLLER:PLAINTEXT", "PLAINTEXT:PLAINTEXT"]
        protocols += [f"{name}:{name}" for name in extra_listeners or {}]
        replicas = len(ports)
        self.nodes = []
        for number, port in enumerate(ports, start=1):
            named_ports = {"PLAINTEXT": port} | (extra_listeners or {})
            listeners = ",".join(f"{name}://127.0.0.1:{p}" for name, p in named_ports.items())
            first = number == 1
            defaults = {
                "node.id": number,
                "process.roles": "broker,controller" if first else "broker",
                "controller.quorum.voters": f"1@{controller}",
                "controller.listener.names": "CONTROLLER",
                "listeners": listeners + (f",CONTROLLER://{controller}" if first else ""),
                "advertised.listeners": listeners,
                "listener.security.protocol.map": ",".join(protocols),
                "auto.create.topics.enable": "false",
                "default.replication.factor": replicas,
                "min.insync.replicas": min(replicas, 2),
                "offsets.topic.replication.factor": replicas,
                "offsets.topic.num.partitions": 3,
                "transaction.state.log.replication.factor": replicas,
                "transaction.state.log.min.isr": 1,
                "transaction.state.log.num.partitions": 1,
                "group.initial.rebalance.delay.ms": 0,
                "group.min.session.timeout.ms": 1000,
                "log.cleaner.dedupe.buffer.size": 32 << 20,
            }
            merged = defaults | (properties or {})
            self.nodes.append(Node(folder / str(number), cluster_id, merged, classes))

    def __enter__(self) -> "Cluster":
        try:
            for node in self.nodes:
                node.start()
            for node in self.nodes:
                node.wait_until_started()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in self.nodes:
            node.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    if missing := missing_programs():
        sys.exit(f"error: install {' and '.join(missing)} to run Apache Kafka")
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError) as error:
        sys.exit(f"error: cannot listen on port {port} ({error}); choose another with PORT=")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            tempfile.TemporaryDirectory(prefix="rankdrift-kafka-") as folder,
            Cluster(Path(folder), [port]) as cluster,
        ):
            (node,) = cluster.nodes
            print(f"Apache Kafka is ready at {cluster.address}; its log is {node.log}")
            print("Ctrl-C stops it and deletes its data.", flush=True)
            assert node.process is not None
            node.process.wait()
            sys.exit(f"error: Kafka stopped:\n{node.log.read_text()[-3000:]}")
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
