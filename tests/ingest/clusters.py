"""Dask clusters on loopback."""

import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from distributed import Client, LocalCluster

from ciagent.ingest.cluster.client import Cluster

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def in_this_process(threads):
    """The address of a scheduler with one worker. It starts in a fraction of a second."""
    with LocalCluster(
        n_workers=1,
        threads_per_worker=threads,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    ) as cluster:
        yield cluster.scheduler_address


@dataclass
class Processes:
    client: Client
    workers: dict

    @property
    def address(self):
        return self.client.scheduler.address

    def kill_a_busy_worker(self):
        """Returns False if all are idle."""
        names = {at: each["name"] for at, each in self.client.scheduler_info()["workers"].items()}
        busy = [names[at] for at, tasks in self.client.processing().items() if tasks]
        if busy:
            self.workers[busy[0]].kill()
        return bool(busy)


@contextmanager
def in_processes(workers):
    """A scheduler and workers as a user starts them, in another working directory."""
    file = Path("scheduler.json").absolute()
    alone = ("worker", "--scheduler-file", file, "--no-nanny", "--nthreads", "1", "--name")
    with ExitStack() as stack:
        scheduler = stack.enter_context(_dask("scheduler", "--port", "0", "--scheduler-file", file))
        names = [f"worker-{number}" for number in range(workers)]
        started = {name: stack.enter_context(_dask(*alone, name)) for name in names}
        while not file.exists():
            assert scheduler.poll() is None
            time.sleep(0.05)
        client = stack.enter_context(Client(scheduler_file=file, set_as_default=False))
        client.wait_for_workers(workers, timeout=120)
        yield Processes(client, started)


@contextmanager
def _dask(*args):
    Path("elsewhere").mkdir(exist_ok=True)
    command = [Path(sys.executable).with_name("dask"), *args, *LOOPBACK]
    quiet = {"TMPDIR": str(Path("elsewhere").absolute()), "DASK_LOGGING__DISTRIBUTED": "error"}
    quiet |= {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "false"}
    with subprocess.Popen(command, cwd="elsewhere", env=os.environ | quiet) as process:
        try:
            yield process
        finally:
            process.kill()


def kill_a_worker_during(monkeypatch, processes, task):
    """Returns a list that holds True once a worker has been killed in the middle of `task`."""
    run, killed = Cluster.run, []

    def kill():
        while not processes.kill_a_busy_worker():
            time.sleep(0.01)
        killed.append(True)

    def run_and_kill(cluster, tasks, *args):
        if not killed and tasks and tasks[0].func is task:
            threading.Timer(0.1, kill).start()
        return run(cluster, tasks, *args)

    monkeypatch.setattr(Cluster, "run", run_and_kill)
    return killed
