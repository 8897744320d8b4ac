"""Nodes and commands as forks of a process that has done their slow start-up."""

import importlib
import multiprocessing
import os
import pkgutil
import signal
import sys
import threading
import time
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["pytest", "support.warm"])


class Fork:
    """A module's `main()`, with the part of Popen's interface that the tests use."""

    def __init__(self, module, arguments, output, errors=None, *, answer="", patch=None):
        streams = Path(output).with_suffix(".in"), output, errors or output
        for path, text in zip(streams, (answer, "", ""), strict=True):
            path.write_text(text)
        job = module, arguments, streams, dict(os.environ), patch or {}
        with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)):
            forkserver.ensure_running()
        self._process = _CONTEXT.Process(target=_run, args=job, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._process.join()

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout):
        self._process.join(timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(module, arguments, streams, environment, patch):
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR | os.O_APPEND), number)
    sys.argv, sys.stdin = [module, *arguments], os.fdopen(0)
    sys.stdout.reconfigure(line_buffering=True)
    for name, value in patch.items():
        owner, _, constant = name.rpartition(".")
        target = pkgutil.resolve_name(f"lagrange_control.{owner}")
        assert hasattr(target, constant)
        setattr(target, constant, value)
    threading.Thread(target=_end_with_the_tests, daemon=True).start()
    sys.exit(importlib.import_module(module).main())


def _end_with_the_tests():
    while multiprocessing.parent_process().is_alive():
        time.sleep(1.0)
    os._exit(1)
