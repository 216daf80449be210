"""Start the services with no Docker, send one request, stop them, and then debug that request."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import httpx2

APPS = {"MODEL": "model:app", "STOCK": "shop:stock", "PRICING": "shop:pricing", "ORCHESTRATOR": "shop:orchestrator"}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(port: int, server: subprocess.Popen[bytes]) -> None:
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    sys.exit(f"{server.args} did not start.")


def send_one_request() -> None:
    ports = {name: free_port() for name in APPS}
    urls = {f"{name}_URL": f"http://127.0.0.1:{port}" for name, port in ports.items()}
    with ExitStack() as running:
        for name, app in APPS.items():
            options = ["--app-dir", str(Path(__file__).parent), "--port", str(ports[name]), "--log-level", "warning"]
            server = subprocess.Popen([sys.executable, "-m", "uvicorn", app, *options], env=os.environ | urls)
            running.enter_context(server)
            running.callback(server.terminate)
            wait_for(ports[name], server)
        print(httpx2.post(urls["ORCHESTRATOR_URL"], json={"item": "nails", "quantity": 200}, timeout=30).json())


if __name__ == "__main__":
    send_one_request()
    for command in (["show"], ["replay"], ["replay", "--service", "pricing"], ["why", "--wrong", "3000.00"]):
        print("\n$ backtrail", *command, flush=True)
        subprocess.run([sys.executable, "-m", "backtrail", *command], check=True)
