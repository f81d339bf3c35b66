"""The executors behind `--jobs` and `--dask`."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any

from facecore.export.extras import require
from facecore.io.capture import silence_decoders

_ATTEMPTS = 2
_CONNECT_SECONDS = 10
_TIDY_SECONDS = 0.5  # that an orphaned worker has to remove its temporary files


class _Stopped(SystemExit):
    """A worker was told to end. Unwinding removes its temporary files."""


def _stop(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise _Stopped


def _start_worker() -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        signal.raise_signal(signal.SIGTERM)
        time.sleep(_TIDY_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _stop)
    threading.Thread(target=watch, daemon=True).start()
    silence_decoders()


class Workers(Executor):
    """Processes that fail apart: one that dies is replaced, and its call is tried once more.

    In one `ProcessPoolExecutor`, a decoder's crash on one file would fail every file after it.
    """

    def __init__(self, count: int) -> None:
        self._threads = ThreadPoolExecutor(count)
        self._pools: dict[int, ProcessPoolExecutor] = {}  # one process for each thread
        self._lock, self._closed = threading.Lock(), False

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._threads.submit(self._call, function, *args, **kwargs)

    def _call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        thread, context = threading.get_ident(), multiprocessing.get_context("spawn")
        for _ in range(_ATTEMPTS):
            try:
                with self._lock:
                    if self._closed:
                        break
                    if thread not in self._pools:
                        self._pools[thread] = ProcessPoolExecutor(1, context, _start_worker)
                    future = self._pools[thread].submit(function, *args, **kwargs)
                return future.result()
            except (BrokenProcessPool, _Stopped):
                self._pools.pop(thread).shutdown()
        raise ChildProcessError("the process that tracked it died, twice")

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """With `cancel_futures`, calls that are running end too."""
        if cancel_futures:
            with self._lock:
                self._closed = True
                for process in multiprocessing.active_children():
                    process.terminate()
        self._threads.shutdown(cancel_futures=cancel_futures)
        for pool in self._pools.values():
            pool.shutdown(wait)

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self.shutdown(cancel_futures=error_type is not None)


@contextmanager
def executor_for(jobs: int, dask: str | None) -> Iterator[Executor]:
    """Local processes, or the cluster whose scheduler is at the address `dask`."""
    if dask:
        distributed = require("dask")
        for name in ("distributed", "distributed.client"):  # they print tracebacks when a scheduler goes
            logging.getLogger(name).setLevel(logging.CRITICAL)
        with distributed.Client(dask, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
            yield client.get_executor(pure=False)
        return
    with Workers(jobs) as workers:
        yield workers
