import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx2
import pytest
from support.project import APPS, Project
from support.provider import Provider
from support.servers import free_port, wait_for
from support.snippets import tools_run

pytestmark = pytest.mark.xdist_group("services")
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    provider, ports = Provider(), {name: free_port() for name in ("front", "middle", "back")}
    urls = {f"{name.upper()}_URL": f"http://127.0.0.1:{port}/" for name, port in ports.items()}
    project = Project(tmp_path_factory.mktemp("services"), provider.environment | urls)
    project.write(APPS / "services.py", "services.py")
    project.provider, project.url = provider, urls["FRONT_URL"]
    options = {"cwd": project.directory, "env": project.environment | project.recording_environment}
    with ExitStack() as stack:
        servers = {}
        for name, port in ports.items():
            server = (
                ["flask", "--app", "services:middle", "run"] if name == "middle" else ["uvicorn", f"services:{name}"]
            )
            command = [sys.executable, "-m", *server, "--host", "127.0.0.1", "--port", str(port)]
            servers[port] = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(servers[port].kill)
        for port, server in servers.items():
            wait_for(port, server)
        yield project
    provider.stop()


def request(system, body=None, **headers):
    return httpx2.post(system.url, json={"item": "nails"} if body is None else body, headers=headers, timeout=30)


def finished(system, run="last"):
    """A server closes a request's journal just after its response has gone."""
    while any(step.end is None for step in system.load(run).steps):
        time.sleep(0.02)
    return system.load(run)


def test_a_request_through_three_services_is_one_run_and_each_replays_by_itself(system):
    answer = request(system, traceparent=f"00-{TRACE}-00f067aa0ba902b7-01", authorization="Bearer s3rvice-t0ken").json()
    run = finished(system, TRACE[16:])
    assert answer[2][1][2] == TRACE
    assert [step.agent for step in run.ancestors(run.step("back/llm"))] == [
        "back",
        "middle",
        "middle",
        "front",
        "front",
        None,
    ]
    assert run.status == "ok"
    assert b"s3rvice" not in system.stored_bytes()

    before = len(system.provider.requests), len(tools_run(system))
    assert len(system.replays_exactly(run.id).select("llm")) == 3
    for service, calls in (("middle", 2), ("back", 1)):
        assert len(system.replays_exactly(run.id, "--service", service).select("llm")) == calls
    assert (len(system.provider.requests), len(tools_run(system))) == before
    assert "agent:middle#1" in system.cli("replay", run.id, "--service", "midle").stderr


def test_a_recorded_client_and_the_services_that_it_calls_are_one_run(system):
    system.record(
        "import httpx2, os\nprint(httpx2.post(os.environ['FRONT_URL'], json={'item': 'x'}).json())", "--name", "client"
    )
    run = finished(system, "client")
    assert [step.name for step in run.select("agent")] == ["front", "middle", "back"]
    assert len(system.replays_exactly("client").select("agent")) == 3
    system.replays_exactly("client", "--service", "front")


def test_requests_at_the_same_time_are_runs_of_their_own(system):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda item: request(system, {"item": item}).json(), "abcd"))
    for item, answer in zip("abcd", answers, strict=True):
        run = finished(system, answer[2][1][2][16:])
        assert (len(run.select("llm")), run.step("back/llm").messages[0].content[:6]) == (3, f"Back {item}")


@pytest.mark.parametrize(
    "header", ["nonsense", f"00-{'0' * 32}-00f067aa0ba902b7-01", f"00-{TRACE.upper()}-00f067aa0ba902b7-01"]
)
def test_a_malformed_traceparent_starts_a_new_run(system, header):
    trace = request(system, traceparent=header).json()[2][1][2]
    assert trace not in (TRACE, "0" * 32)
    assert len(finished(system, trace[16:]).select("agent")) == 3


def test_a_failed_request_replays_and_a_skipped_path_is_not_recorded(system):
    assert request(system, {}).status_code == 500
    run = finished(system)
    assert (run.status, str(run.step("agent:back").error)) == ("failed", "KeyError: 'item'")
    assert system.replays_exactly("--service", "back").status == "failed"
    httpx2.get(system.url + "health")
    assert system.load().id == run.id


def test_an_app_that_the_recorded_program_calls_directly_is_a_part_of_it(project):
    project.write(APPS / "services.py", "services.py")
    source = """
        import services
        from starlette.testclient import TestClient
        print(TestClient(services.back).post("/", json={"item": "x"}, headers={"traceparent": "none"}).json())
    """
    assert project.record(source).step("tool:pay").agent == "back"
    project.replays_exactly()
    assert tools_run(project) == ["back"]
