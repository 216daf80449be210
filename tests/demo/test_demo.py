def test_the_demo_fails_silently_replays_exactly_and_blames_the_classifier(project):
    done = project.cli("demo")
    assert done.returncode == 0, done.stderr
    assert "Most likely cause: classifier/llm#1" in done.stdout

    run = project.load("demo")
    assert run.status == "failed"
    assert {step.status for step in run.steps} == {"ok"}
    assert {step.name: step.output for step in run.select("agent")} == {
        "orchestrator": "",
        "classifier": "billing",
        "retrieval": [],
        "sentiment": "neutral",
        "action": "",
    }
    project.replays_exactly("demo")


def test_a_healthy_run_passes_and_is_used_for_comparison(project):
    healthy = project.json("demo", "--healthy")
    assert (healthy["status"], healthy["replay"]["verdict"]) == ("ok", "exact")
    why = project.json("demo")["why"]
    assert (why["against"], why["suspects"][0]["agent"]) == (healthy["run"], "classifier")
