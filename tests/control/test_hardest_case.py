import pytest
from support import fan_out
from support.project import APPS


@pytest.mark.parametrize("shape", ["tasks", "threads"])
def test_a_fan_out_with_streams_a_retry_a_timeout_and_threads_replays_exactly_under_load(project, provider, shape):
    provider.script = fan_out.script(seed=1)
    run = project.record(APPS / "fan_out.py", arguments=[shape])
    served = len(provider.requests)

    [retried] = [step for step in run.steps if step.retries]
    assert (retried.agent, retried.status, retried.retries[0].error.type) == ("streamer", "ok", "HTTP 429")
    assert [step.agent for step in run.select("tool:look_up")] == ["researcher", "researcher"]
    assert "gave up" in run.stdout
    with fan_out.busy_machine():
        for _ in range(3):
            rerun = project.replays_exactly()
            assert all(rerun.step(step.address).origin == step.id for step in run.steps[1:])
    assert len(provider.requests) == served
    assert len((project.directory / "tools.log").read_text().split()) == 2
