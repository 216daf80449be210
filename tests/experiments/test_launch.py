import os
import signal
import subprocess
import sys
import venv

import pytest
from support.snippets import asking


def test_output_and_exit_status_pass_through_untouched(project):
    project.write("""
        import os, sys
        sys.stdout.buffer.write(b"\\xff\\x00 raw\\n")
        print(sys.argv[1:], [name for name in os.environ if "BACKTRAIL" in name])
        print(os.environ.get("PYTHONPATH"), sys.path)
        sys.exit(7)
    """)
    plain = project.python("app.py", "--json", "a b", text=False, input=b"")
    recorded = project.run(arguments=["--json", "a b"], text=False, input=b"")
    assert (recorded.returncode, recorded.stdout) == (7, plain.stdout)


def test_a_traceback_reads_as_it_would_with_no_recording(project):
    project.write("import backtrail\nprint(1 / 0)")
    assert project.run().stderr.startswith(project.python("app.py").stderr)


def test_a_run_keeps_its_command_commit_and_package_versions(project):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    project.execute("git", "init")
    project.execute("git", *identity, "commit", "--allow-empty", "-m", "Start")
    run = project.record("pass")
    assert run.command == [sys.executable, "app.py"]
    assert run.git_commit == project.execute("git", "rev-parse", "HEAD").stdout.strip()
    assert run.packages["pytest"] == pytest.__version__
    assert ".backtrail" not in project.execute("git", "status", "--porcelain").stdout
    assert project.store.stat().st_mode & 0o077 == 0


def test_expect_decides_the_status_and_a_rerun_inherits_it(project):
    assert project.record("print('Total: 5')", "--expect", "Total: 5").status == "ok"
    assert project.record(None, "--expect", "Total: 6").status == "failed"
    assert project.replay()["status"] == "failed"


def test_the_users_own_sitecustomize_still_runs(project):
    (project.directory / "site").mkdir()
    project.write("import builtins\nbuiltins.greeting = 'Hello'", "site/sitecustomize.py")
    project.write("import os, sitecustomize\nprint(greeting, os.environ['PYTHONPATH'], sitecustomize.__file__)")
    assert project.run(env={"PYTHONPATH": "site"}).stdout == project.python("app.py", env={"PYTHONPATH": "site"}).stdout


def test_python_behind_a_shell_script_is_recorded(project):
    project.write(asking("print(ask('Hi'))"))
    script = f"{sys.executable} app.py && {sys.executable} app.py"
    project.cli("run", "--", "sh", "-c", script, env=project.recording_environment)
    assert len(project.replays_exactly().select("llm")) == 2


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        (["sh", "-c", "exit 3"], 3, "no Python program joined"),
        (["no-such-command"], 2, "was not found"),
        (["app.py"], 2, "backtrail run -- python app.py"),
        ([sys.executable, "-I", "app.py"], 2, "Leave out -I"),
    ],
)
def test_a_command_that_cannot_be_recorded_gets_a_message_and_no_run(project, command, code, message):
    done = project.cli("run", "--", *command)
    assert done.returncode == code
    assert message in done.stderr
    assert project.json("ls") == []


def test_a_python_that_lacks_the_package_is_stopped_before_the_program_runs(project):
    venv.create(project.directory / "bare", symlinks=True)
    done = project.cli("run", "--", "bare/bin/python", "-c", "print('ran')")
    assert (done.returncode, done.stdout) == (2, "")
    assert "cannot import backtrail" in done.stderr
    assert project.json("ls") == []


def test_a_replay_never_runs_in_a_python_that_has_lost_the_package(project):
    venv.create(project.directory / "bare", symlinks=True)
    project.write(f"{sys.executable} app.py", "start.sh")
    project.write("open('tools.log', 'a').write('x')")
    project.cli("run", "--", "sh", "start.sh")
    project.write("bare/bin/python app.py", "start.sh")
    assert project.replay()["verdict"] == "not_replayable"
    assert (project.directory / "tools.log").read_text() == "x"


def test_a_store_that_cannot_be_written_is_reported_and_the_program_runs(project):
    project.write("print('ran')")
    done = project.run(env={"BACKTRAIL_DIR": "app.py/store"})
    assert (done.returncode, done.stdout) == (0, "ran\n")
    assert "nothing is recorded" in done.stderr


def test_a_full_disk_is_reported_and_the_program_runs_to_its_end(project):
    project.write("""
        import backtrail, resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        double = backtrail.tool("double")(lambda number: 2 * number)
        print(sum(map(double, range(1000))))
    """)
    done = project.run()
    assert (done.returncode, done.stdout) == (0, "999000\n")
    assert "recording stopped" in done.stderr
    assert 10 < len(project.load().steps) < 1000
    assert project.replay()["verdict"] == "not_replayable"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_program_and_its_effect_passes_back(project, number):
    project.write("import time\nprint('ready', flush=True)\ntime.sleep(60)")
    options = {"start_new_session": True, "stderr": subprocess.DEVNULL}
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    with project.start("run", "--", sys.executable, "app.py", **options) as launcher:
        launcher.stdout.readline()
        os.kill(launcher.pid, number)
    assert launcher.returncode == -number
    assert project.load().reason == f"was killed by {number.name}"
