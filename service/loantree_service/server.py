"""Running the app under gunicorn's `asgi` worker."""

import gc
import logging
import os
import signal
import sys
from typing import Any

import uvloop  # noqa: F401  (a new worker would be deaf to signals while it imported this)
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from loantree_service import uploads
from loantree_service.app import create_app
from loantree_service.gateway import Gateway
from loantree_service.store.waiting import REQUEST
from loantree_service.web import connections
from loantree_service.web.metrics import Metrics, SharedMetrics
from loantree_service.web.telemetry import JsonFormatter
from loantree_service.wiring import Services, Settings

MAX_DEFAULT_WORKERS = 4  # commits take turns, so more would mostly wait


class _JsonLogger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        super().setup(cfg)
        for handler in self.error_log.handlers:
            handler.setFormatter(JsonFormatter())
        logging.getLogger().handlers = list(self.error_log.handlers)


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, settings: Settings, metrics: Metrics, options: dict[str, Any]) -> None:
        self._settings, self._metrics = settings, metrics
        self._options = options | {"post_worker_init": _watch, "worker_exit": self._finish}
        self._extensions: dict[str, Any] = {}
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Gateway:
        """Runs in each worker, after the fork, so that no connection is inherited."""
        # `serve` has migrated the store. A worker that starts while it is down must still start,
        # or gunicorn would stop altogether.
        services = Services(self._settings, migrate=False, patience=REQUEST)
        app = create_app(services, self._metrics)
        self._extensions = app.extensions
        app.extensions["telemetry"].keep_flushing()
        uploads.keep_removing_expired(services.database)
        sys.setswitchinterval(0.001)  # a commit must not wait long for the GIL with the lock held
        gc.freeze()  # so that a full collection does not walk every module while requests wait
        return Gateway(app, self._settings.prefix)

    def _finish(self, arbiter: object, worker: object) -> None:
        if self._extensions:
            self._extensions["runners"].close()
            self._extensions["services"].close()
            self._extensions["telemetry"].flush()


def _watch(worker: Any) -> None:
    def stopping() -> bool:
        # An orphan would go on taking decisions from the connections that it has.
        worker.alive = worker.alive and worker.ppid == os.getppid()
        return not worker.alive

    connections.Connections().watch(worker.loop, stopping)
    # uvloop holds back a signal that came while the worker was starting until it gets another.
    worker.loop.call_soon(signal.raise_signal, signal.SIGWINCH)


def default_workers() -> int:
    """One for each core that this process may use."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(cores or 1, MAX_DEFAULT_WORKERS)


def serve(settings: Settings, address: str, workers: int, notes: list[str]) -> None:
    """Log `notes`, and serve until stopped. On SIGTERM, requests in progress are finished first."""
    options = {
        "bind": address,
        "workers": workers,
        "worker_class": "asgi",
        "asgi_loop": "uvloop",
        "asgi_lifespan": "off",
        "asgi_disconnect_grace_period": 0,  # a dropped client's memory is freed at once
        "forwarder_headers": "",  # no request sets its own SCRIPT_NAME
        "keepalive": connections.IDLE_SECONDS,
        "graceful_timeout": connections.STOPPING_SECONDS + 5,
        "logger_class": _JsonLogger,
        "control_socket_disable": True,
        "when_ready": lambda arbiter: [arbiter.log.info("%s", note) for note in notes],
    }
    with SharedMetrics() as metrics:
        _Server(settings, metrics, options).run()
