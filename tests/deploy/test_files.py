"""What can be checked of the deployment files without running them."""

import re
import shutil
import tomllib
from importlib.metadata import version

import pytest
import yaml
from kubernetes_validate import ValidationError, validate

from deploy.grafana import build_dashboards
from rankdrift.kafka.topics import DEFAULT_PARTITIONS
from rankdrift.settings.load import load_settings
from support.processes import ROOT, run
from tests.deploy.compose import read_services
from tests.programs import need_programs

DEPLOY = ROOT / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()


@pytest.fixture(scope="module")
def services():
    return read_services(env={"COMPOSE_PROFILES": "ingest"})


def test_services_are_pinned_supervised_and_on_loopback(services):
    for name, service in services.items():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert service["restart"] == ("no" if name == "topics" else "unless-stopped")
        assert "healthcheck" in service or name == "topics" or name.startswith("demo-")
        for volume in service.get("volumes", []):
            assert volume["type"] == "volume" or (ROOT / volume["source"]).is_dir()
    for name in ("worker", "refit", "ingest"):  # either would stop a second replica
        assert not {"ports", "container_name"} & services[name].keys()


def test_images_match_what_the_tests_run_and_build_with(services):
    kafka, grafana = (services[name]["image"].split(":")[1] for name in ("kafka", "grafana"))
    assert f">{kafka}<" in (DEPLOY / "kafka/pom.xml").read_text()
    sdk = version("grafana-foundation-sdk").split("!")[1]
    assert grafana.split(".")[:2] == sdk.split(".")[:2]


def test_an_own_cluster_gets_no_broker_and_no_demo_traffic(tmp_path):
    services = read_services("deploy/own-cluster.yml", env={"SETTINGS_DIR": str(tmp_path)})
    monitoring = {"prometheus", "alertmanager", "grafana"}
    assert services.keys() == {"topics", "worker", "refit", "serve", *monitoring}
    for name in ("topics", "worker", "refit"):
        assert services[name]["volumes"][0]["source"] == str(tmp_path)
        assert "RANKDRIFT_BROKERS" not in services[name]["environment"]


def test_the_build_context_holds_what_the_image_needs():
    allowed = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = [
        project["project"]["readme"],
        *project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"],
        *re.findall(r"deploy/image/\S+", DOCKERFILE),
    ]
    for path in needed:
        assert (ROOT / path).exists()
        assert path.startswith(tuple(allowed))


@pytest.mark.parametrize("name", ["worker", "refit", "ingest", "serve"])
def test_kubernetes_manifests_are_valid_and_run_what_compose_runs(services, name):
    deployment, service = yaml.safe_load_all((DEPLOY / f"kubernetes/{name}.yaml").read_text())
    for manifest in (deployment, service):
        validate(manifest, "1.33", strict=True)
    with pytest.raises(ValidationError):
        validate(deployment | {"spek": {}}, "1.33", strict=True)
    pod = deployment["spec"]["template"]["spec"]
    assert f"USER {pod['securityContext']['runAsUser']}:" in DOCKERFILE
    for container in (*pod["initContainers"], *pod["containers"]):
        twin = services[container["name"]]
        assert container["args"] == twin["command"]
        assert {v["name"]: v["value"] for v in container["env"]} == twin["environment"]


@pytest.mark.parametrize(("name", "inputs"), [("worker", 2), ("refit", 1)])
def test_a_pod_that_owns_every_full_partition_can_recover_within_its_limit(name, inputs):
    deployment, _ = yaml.safe_load_all((DEPLOY / f"kubernetes/{name}.yaml").read_text())
    limit = deployment["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["memory"]
    budget = load_settings(DEPLOY / "settings/rankdrift.toml").limits.max_state_megabytes
    needed = 1.25 * (400 + 1.25 * inputs * DEFAULT_PARTITIONS * budget) * 1e6
    assert needed < int(limit.removesuffix("Gi")) * 2**30


def test_a_windows_checkout_leaves_scripts_alone_and_mounts_suit_selinux_and_a_umask(tmp_path):
    need_programs("git")
    for path in ".gitattributes", "deploy/image/entrypoint.sh":
        shutil.copy(ROOT / path, tmp_path)
    for command in "init", "add .", "checkout-index --all --prefix=windows/":
        run("git", "-c", "core.autocrlf=true", *command.split(), cwd=tmp_path, check=True)
    assert b"\r" not in (tmp_path / "windows/entrypoint.sh").read_bytes()

    for service in read_services(env={"FILES_GID": "1234"}).values():
        for mount in (mount for mount in service.get("volumes", []) if mount["type"] == "bind"):
            assert (mount["bind"]["selinux"], service["group_add"]) == ("z", ["1234"])


def test_every_line_of_the_example_settings_is_valid(tmp_path):
    for name in ("ca.pem", "client.pem", "client.key", "password"):
        (tmp_path / name).write_text("x")
    text = (DEPLOY / "settings/rankdrift.toml").read_text().replace("/etc/rankdrift", str(tmp_path))
    (tmp_path / "all.toml").write_text(re.sub(r"^# (?=\w+ = |\[)", "", text, flags=re.M))
    settings = load_settings(tmp_path / "all.toml")
    assert settings.connection.protocol == "SASL_SSL"
    assert settings.streams.of("leaderboard-eu").forgetting == "7d"
    assert settings.source("arena").topic == "arena.votes"


def test_the_committed_dashboards_are_what_the_script_builds():
    committed = {p.name: p.read_text(encoding="utf-8") for p in build_dashboards.FOLDER.iterdir()}
    assert committed == build_dashboards.build(), "run: python deploy/grafana/build_dashboards.py"


def test_prometheus_accepts_its_config_and_the_rules_pass_their_tests():
    need_programs("promtool")
    for command in ("check config prometheus.yml", "test rules rules_test.yml"):
        done = run("promtool", *command.split(), cwd=DEPLOY / "prometheus")
        assert done.returncode == 0, done.stdout + done.stderr
