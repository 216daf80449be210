"""A user's folder, and the `backtrail` command as they would run it there."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import backtrail

APPS = Path(__file__).parent.parent / "apps"
QUIET = {"LANGSMITH_TRACING": "false", "DO_NOT_TRACK": "1", "ANONYMIZED_TELEMETRY": "False"}
QUIET |= dict.fromkeys(
    ("CREWAI_DISABLE_TELEMETRY", "CREWAI_DISABLE_VERSION_CHECK", "LITELLM_LOCAL_MODEL_COST_MAP"), "true"
)
QUIET |= dict.fromkeys(("PYDANTIC_AI_NO_VERSION_CHECK", "PYDANTIC_AI_NO_BANNER", "OPENAI_AGENTS_DISABLE_TRACING"), "1")
QUIET |= {"CREWAI_TRACING_ENABLED": "false", "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
QUIET |= {"AWS_EC2_METADATA_DISABLED": "true", "FASTMCP_CHECK_FOR_UPDATES": "off"}
_NOT_INHERITED = ("BACKTRAIL_", "OPENAI_", "ANTHROPIC_", "PYTHONHASHSEED", "PYTHONUNBUFFERED", "PYTHONDONTWRITE")


class Project:
    """Only recordings get `recording_environment`, so a replay has no key and no address."""

    def __init__(self, directory, recording_environment=(), interpreter=sys.executable):
        self.interpreter = str(interpreter)
        self.directory = Path(directory)
        self.store = self.directory / ".backtrail"
        self.recording_environment = dict(recording_environment)
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        self.environment |= QUIET | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}

    def write(self, source, name="app.py"):
        path = self.directory / name
        path.write_text(source.read_text() if isinstance(source, Path) else textwrap.dedent(source))
        return path

    def edit(self, old, new):
        source = (self.directory / "app.py").read_text()
        assert old in source
        self.write(source.replace(old, new))

    def execute(self, *command, env=(), **options):
        options = {"cwd": self.directory, "timeout": 120, "text": True, "input": ""} | options
        return subprocess.run(command, capture_output=True, env=self.environment | dict(env), **options)

    def python(self, *arguments, env=(), **options):
        return self.execute(self.interpreter, *arguments, env=self.recording_environment | dict(env), **options)

    def cli(self, *arguments, **options):
        return self.execute(sys.executable, "-m", "backtrail", *arguments, **options)

    def start(self, *arguments, **options):
        """`backtrail`, without waiting for it."""
        command, environment = (
            [sys.executable, "-m", "backtrail", *arguments],
            self.environment | self.recording_environment,
        )
        return subprocess.Popen(command, cwd=self.directory, env=environment, stdout=subprocess.PIPE, **options)

    def json(self, *arguments, **options):
        done = self.cli(*arguments, "--json", **options)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def run(self, *options, env=(), arguments=(), **more):
        environment = self.recording_environment | dict(env)
        return self.cli("run", *options, "--", self.interpreter, "app.py", *arguments, env=environment, **more)

    def record(self, source=None, *options, code=0, **more):
        if source:
            self.write(source)
        done = self.run(*options, **more)
        assert done.returncode == code, done.stderr
        return self.load()

    def load(self, run="last"):
        return backtrail.load(run, directory=self.store)

    def replay(self, *arguments, **options):
        return self.json("replay", *arguments, **options)

    def replays_exactly(self, *arguments, **options):
        replay = self.replay(*arguments, **options)
        assert (replay["verdict"], replay["stdout_diff"], replay["live_calls"]) == ("exact", None, 0), replay
        return self.load(replay["run"])

    def stored_bytes(self):
        return b"".join(path.read_bytes() for path in self.store.rglob("*") if path.is_file())
