"""Reads the Compose files as Compose does, and runs their services as local processes."""

import json
import re
import shutil
import signal
from collections import defaultdict
from pathlib import Path
from urllib.parse import urlencode

import yaml

from deploy.kafka.local_kafka import Node, free_port
from support.processes import ROOT, Process, http_get, run
from tests.programs import need

# Debian gives the program a longer name.
ALERTMANAGER = "alertmanager" if shutil.which("alertmanager") else "prometheus-alertmanager"


def read_services(*overlays, env=None):
    if shutil.which("docker-compose"):
        program = ["docker-compose"]
    elif shutil.which("docker") and run("docker", "compose", "version").returncode == 0:
        program = ["docker", "compose"]
    else:
        need("docker-compose")
    files = [part for name in ("docker-compose.yml", *overlays) for part in ("-f", ROOT / name)]
    done = run(*program, *files, "config", "--format", "json", env=env)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def queries_of(dashboard):
    """Each query of a committed dashboard, by its panel's title or annotation's name."""
    board = json.loads((ROOT / f"deploy/grafana/dashboards/{dashboard}.json").read_text())
    queries = [(p["title"], target["expr"]) for p in board["panels"] for target in p["targets"]]
    return queries + [(a["name"], a["expr"]) for a in board.get("annotations", {}).get("list", [])]


class Stack:
    """Only addresses and paths change, and the intervals of monitoring, which become a second."""

    def __init__(self, folder):
        self.folder = folder
        self.services = read_services(env={"COMPOSE_PROFILES": "ingest"})
        self.processes = defaultdict(list)
        self._ports = defaultdict(free_port)
        self._broker = None

    def close(self):
        for name, processes in self.processes.items():
            for process in processes:
                process.stop(signal.SIGKILL)
                print(f"--- {name}\n{process.log[-3000:]}")
        if self._broker:
            self._broker.stop()

    def on_loopback(self, text):
        """Turn the broker's addresses into local ones. Any other host name is an error."""

        def local(address):
            assert address[1] in ("", "kafka", "127.0.0.1")
            return f"127.0.0.1:{self._ports[address[2]]}"

        return re.sub(r"([\w.-]*):(\d{4,5})\b", local, text)

    @property
    def published_brokers(self):
        (port,) = self.services["kafka"]["ports"]
        return self.on_loopback(f":{port['target']}")

    def start_kafka(self):
        variables = dict(self.services["kafka"]["environment"])
        cluster_id = variables.pop("CLUSTER_ID")
        properties = {
            name.removeprefix("KAFKA_").lower().replace("_", "."): self.on_loopback(value)
            for name, value in variables.items()
        }
        self._broker = Node(self.folder / "kafka", cluster_id, properties)
        self._broker.start()
        self._broker.wait_until_started()

    def start(self, name):
        service = self.services[name]
        env = {key: self.on_loopback(value) for key, value in service["environment"].items()}
        if "RANKDRIFT_CONFIG" in env:
            inside, (mount,) = Path(env["RANKDRIFT_CONFIG"]), service["volumes"]
            settings = Path(mount["source"], inside.relative_to(mount["target"])).read_text()
            copy = self.folder / f"{name}-{len(self.processes[name])}.toml"
            copy.write_text(self.on_loopback(settings))
            env["RANKDRIFT_CONFIG"] = str(copy)
            env |= {"RANKDRIFT_METRICS_HOST": "127.0.0.1", "RANKDRIFT_METRICS_PORT": "0"}
        local = {"0.0.0.0": "127.0.0.1", "9464": "0"}
        return self._spawn(name, *(local.get(part, part) for part in service["command"]), env=env)

    def _spawn(self, name, *command, env=None):
        log = self.folder / f"{name}-{len(self.processes[name])}.log"
        self.processes[name].append(Process(log, *command, env=env))
        return self.processes[name][-1]

    def healthy(self, name, address):
        """Run the service's own health check against a local address."""
        _, *command = self.services[name]["healthcheck"]["test"]
        command = [re.sub(r"127\.0\.0\.1:\d+", address, part) for part in command]
        return run(*command).returncode == 0

    def start_alertmanager(self, receiver):
        """Both example receivers are chosen, and send to this address on loopback."""
        service, folder = self.services["alertmanager"], self.folder / "alertmanager"
        mount, storage = service["volumes"]
        folder.mkdir()

        def local(text):
            return text.replace(mount["target"], str(folder))

        config = yaml.safe_load(local(Path(mount["source"], "alertmanager.yml").read_text()))
        routes = [{"receiver": name, "continue": True} for name in ("slack", "webhook")]
        config["route"] |= {"group_wait": "1s", "group_interval": "1s", "routes": routes}
        _, _, webhook = config["receivers"]
        webhook["webhook_configs"][0]["url"] = f"http://{receiver}/webhook"
        (folder / "slack-url").write_text(f"http://{receiver}/slack\n")
        (folder / "alertmanager.yml").write_text(yaml.safe_dump(config))
        self.alertmanager_address = f"127.0.0.1:{free_port()}"
        flags = [
            local(flag).replace(f"={storage['target']}", f"={folder}")
            for flag in service["command"]
        ]
        assert "--cluster.listen-address=" in flags
        flags.append(f"--web.listen-address={self.alertmanager_address}")
        self._spawn("alertmanager", ALERTMANAGER, *flags).wait_for_log("Listening on")

    def start_prometheus(self):
        """In place of DNS, each job gets the processes of the service and port that it names."""
        shipped = Path(self.services["prometheus"]["volumes"][0]["source"])
        config = yaml.safe_load((shipped / "prometheus.yml").read_text())
        config["global"] |= {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(shipped / name) for name in config["rule_files"]]
        (alerting,) = config["alerting"]["alertmanagers"][0]["static_configs"]
        (port,) = self.services["alertmanager"]["ports"]
        assert alerting["targets"] == [f"alertmanager:{port['target']}"]
        alerting["targets"] = [self.alertmanager_address]
        for job in config["scrape_configs"]:
            (discovery,) = job.pop("dns_sd_configs")
            (name,) = discovery["names"]
            port = self.services[name]["environment"]["RANKDRIFT_METRICS_PORT"]
            assert discovery["port"] == int(port)
            job["static_configs"] = [{"targets": [p.address for p in self.processes[name]]}]
        (self.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        self.prometheus_address = f"127.0.0.1:{free_port()}"
        self._spawn(
            "prometheus",
            "prometheus",
            f"--config.file={self.folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={self.folder / 'prometheus'}",
            f"--web.listen-address={self.prometheus_address}",
        ).wait_for_log("Server is ready")

    def ask(self, path, **parameters):
        url = f"http://{self.prometheus_address}/api/v1/{path}?{urlencode(parameters)}"
        status, body = http_get(url)
        assert status == 200, f"{parameters}: {body}"
        return json.loads(body)["data"]

    def query(self, expression):
        return self.ask("query", query=expression)["result"]
