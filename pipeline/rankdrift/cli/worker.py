"""`rankdrift worker`."""

import gc
import logging
import os

from rankdrift.errors import RankdriftError
from rankdrift.kafka.topics import check_topics
from rankdrift.monitoring.logs import configure_logging
from rankdrift.settings.load import load_settings
from rankdrift.terminal.common import Brokers, Config, ForgettingFlag, MetricsPort, Prefix, Scale

logger = logging.getLogger(__name__)


def worker(
    brokers: Brokers = None,
    prefix: Prefix = None,
    metrics_port: MetricsPort = None,
    forgetting: ForgettingFlag = None,
    scale: Scale = None,
    config: Config = None,
) -> None:
    """Learn from the input topics; publish consensus, predictions and drift alerts."""
    settings = load_settings(
        config,
        brokers=brokers,
        prefix=prefix,
        metrics_port=metrics_port,
        forgetting=forgetting,
        scale=scale,
    )
    # This comes before the slow imports, so that a wrong set-up fails fast.
    check_topics(settings.connection)
    configure_logging(settings.service)

    import asyncio

    from rankdrift.kafka.worker import Worker

    gc.freeze()  # Otherwise each full collection walks numba's and Faust's many objects.

    async def work() -> None:
        status = 1
        try:
            await Worker(settings).run()
            status = 0
        except RankdriftError as error:
            logger.error("%s", error)
            status = error.exit_status
        except Exception:
            logger.exception("the worker failed")
        # All is saved or given up by now. With a broker away, the clients' threads would hold
        # the process open, and no supervisor would restart it.
        os._exit(status)

    asyncio.run(work())
