import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from support.project import Project
from support.snippets import tools_run


@contextmanager
def mock_model(script):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([sys.executable, script, str(port)], stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield {"OPENAI_BASE_URL": f"http://127.0.0.1:{port}/v1", "OPENAI_API_KEY": "dummy-key"}
        finally:
            server.kill()


@pytest.mark.parametrize(("app", "wrong"), [("plain_openai_app.py", "401.40"), ("langgraph_app.py", "206.48")])
def test_an_unmodified_app_replays_offline_and_its_wrong_rate_is_blamed(shared, tmp_path, app, wrong):
    with mock_model(shared / "refund" / "mock_llm.py") as environment:
        project = Project(tmp_path, environment)
        project.environment["TOOL_LOG"] = "tools.log"
        good = project.record(shared / "refund" / "apps" / app)
        bad = project.record(env={"BAD": "1"})

    assert wrong in project.replays_exactly().stdout
    assert len(tools_run(project)) == 12
    assert bad.suspects(against=good)[0].name == "get_exchange_rate"
    alone = bad.why(wrong=wrong)
    assert "get_exchange_rate" in [suspect.name for suspect in alone.tied]
    assert len(alone.tied) == 4
