"""A real RabbitMQ on loopback, with its data in a folder of its own."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support.servers import free_port, wait_for

SETTINGS = "listeners.tcp.1 = 127.0.0.1:{}\ndistribution.listener.interface = 127.0.0.1\n"


def find_server():
    return os.environ.get("RABBITMQ_SERVER") or shutil.which("rabbitmq-server")


@contextmanager
def running(folder):
    server, port = Path(find_server()), free_port()
    (folder / "rabbitmq.conf").write_text(SETTINGS.format(port))
    environment = {
        "PATH": f"{server.parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(folder),
        "LANG": "C.UTF-8",
        "ERL_EPMD_ADDRESS": "127.0.0.1",
        "ERL_EPMD_PORT": str(free_port()),
        "RABBITMQ_NODENAME": "backtrail@localhost",
        "RABBITMQ_DIST_PORT": str(free_port()),
        "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
        "RABBITMQ_MNESIA_BASE": str(folder / "data"),
        "RABBITMQ_LOG_BASE": str(folder / "log"),
    }
    options = {"env": environment, "cwd": folder, "stdout": subprocess.DEVNULL, "start_new_session": True}
    # The port mapper is started here, or Erlang would start one as a daemon that outlives the tests.
    processes = [subprocess.Popen([command], **options) for command in ("epmd", server)]
    try:
        wait_for(port, processes[1])
        yield f"amqp://guest:guest@127.0.0.1:{port}/"
    finally:
        for process in processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
