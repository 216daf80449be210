from support.snippets import asking, tools_run

TWO_BLOCKS = asking("""
    @backtrail.tool
    def pay(amount):
        ran("pay")
        return amount
    with backtrail.record("first"):
        answer = ask(f"Paid {pay(1)}")
    with backtrail.record("second", expect="nothing like this"):
        print(ask(answer))
    ran("afterwards")
""")


def test_each_block_is_a_run_that_replays_without_what_follows_it(project, provider):
    project.write(TWO_BLOCKS)
    assert project.python("app.py").returncode == 0
    assert [(run["name"], run["status"]) for run in project.json("ls")] == [("second", "failed"), ("first", "ok")]
    assert project.replays_exactly("second").stdout == "You said You said Paid 1\n"
    project.replays_exactly("first")
    assert (tools_run(project), len(provider.requests)) == (["pay", "afterwards"], 2)


def test_a_call_before_the_block_is_not_made_again(project, provider):
    project.write(asking("ask('Warm up')\nwith backtrail.record():\n    ask('Hi')"))
    project.python("app.py")
    assert "outside the recorded block" in project.replay()["reason"]
    assert len(provider.requests) == 2


def test_a_block_inside_a_recorded_program_is_a_phase_of_it(project):
    project.write(TWO_BLOCKS)
    run = project.record()
    assert [step.name for step in run.select("phase")] == ["first", "second"]
    assert len(project.json("ls")) == 1


def test_work_that_outlives_its_block_is_still_kept(project):
    source = """
        import threading
        ended = threading.Event()
        with backtrail.record():
            threading.Thread(target=lambda: ended.wait() and ask("Late")).start()
        ended.set()
    """
    project.write(asking(source))
    project.python("app.py")
    assert project.load().step("llm").reply.content == "You said Late"
    project.replays_exactly()


def test_an_error_passes_through_and_fails_the_run(project):
    project.write("import backtrail\nwith backtrail.record():\n    {}['rate']")
    assert project.python("app.py").stderr.endswith("KeyError: 'rate'\n")
    assert project.load().reason == "raised KeyError: 'rate'"
    project.replays_exactly()


def test_a_store_that_cannot_be_written_is_reported_and_the_block_runs(project):
    project.write("import backtrail\nwith backtrail.record() as recording:\n    print(recording.id)")
    done = project.python("app.py", env={"BACKTRAIL_DIR": "app.py/store"})
    assert (done.returncode, done.stdout) == (0, "None\n")
    assert "not recorded" in done.stderr
