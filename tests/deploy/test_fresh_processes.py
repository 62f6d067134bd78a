"""Most tests fork their services from a loaded process. Here each has a Python of its own."""

import signal

from support.processes import Process
from tests.ingest.source import SourceTopic


def test_each_service_starts_from_nothing_and_exits_cleanly(pipeline, tmp_path):
    source = SourceTopic(pipeline, tmp_path, 1)
    source.map({"ranking": "ranking"})
    pipeline.send("votes", [(None, {"ranking": ["a", "b"]})])
    commands = {
        "ingest": ["--config", source.config],
        "worker": [],
        "refit": [],
        "serve": ["--port", 0],
    }
    env, services = {"RANKDRIFT_METRICS_PORT": "0"}, {}
    try:
        for name, arguments in commands.items():
            command = "rankdrift", name, *pipeline.flags, *arguments
            services[name] = Process(tmp_path / f"{name}.log", *command, env=env)
        for service in services.values():
            service.wait_until_ready()
        services["worker"].wait_for(lambda: pipeline.messages("consensus"), "a consensus")
        for service in services.values():
            assert service.stop() == 0, service.log
            assert "Traceback" not in service.log
    finally:
        for service in services.values():
            service.stop(signal.SIGKILL)
