"""`subprocess`, and so asyncio's subprocesses too, and `os.system`."""

import os
import re
import shutil
import sys
from contextlib import suppress
from typing import Any

from backtrail.integrations.processes.children import invite
from backtrail.integrations.processes.outsider import Outsider
from backtrail.journal.records import EFFECT
from backtrail.model.secrets import secrets
from backtrail.runtime.appcode import source_line
from backtrail.runtime.boundary import Call
from backtrail.runtime.context import Place, at, current, exposed
from backtrail.runtime.hooks.outside import is_harmless
from backtrail.runtime.invitation import PYTHON, blocking_option
from backtrail.runtime.patching import patch, replace
from backtrail.runtime.tracing import wrap


def install(subprocess: Any) -> None:
    popen = subprocess.Popen
    names = popen._execute_child.__code__.co_varnames[1 : popen._execute_child.__code__.co_argcount]

    @patch(popen, "_execute_child")
    def execute_child(original: Any, child: Any, *args: Any) -> None:
        place, given = current(), dict(zip(names, args, strict=True))
        if place is None or is_harmless() or not (words := _words(given["args"])):
            return original(child, *args)  # type: ignore[no-any-return]

        def start(**changes: Any) -> None:
            with at(None):
                original(child, **given | changes)

        if not given["shell"] and _is_this_python(words, given):
            invitation = invite(place, words[0], shares_stdout=given["c2pwrite"] == -1)
            inherited = os.environ if given["env"] is None else given["env"]
            environment = {os.fsdecode(name): os.fsdecode(value) for name, value in inherited.items()}
            # If it cannot import backtrail after all, a recording carries on, and a replay stops.
            environment |= {"BACKTRAIL_OUTSIDERS": "" if place.session.past else "*"}
            return start(env=invitation.added_to(environment)) if invitation else start()
        if place.covered:
            return start()
        outsider = Outsider(_open(place, words))
        outsider.begin(given, start)
        child.backtrail_outsider = outsider
        return None

    @patch(popen, "send_signal")
    def send_signal(original: Any, child: Any, sig: int) -> None:
        if child.poll() is None and (outsider := vars(child).get("backtrail_outsider")):
            outsider.cancel()
        original(child, sig)

    # asyncio reaps a child by itself, and then sets this.
    def set_returncode(child: Any, code: int | None) -> None:
        vars(child)["returncode"] = code
        if code is not None and (outsider := vars(child).pop("backtrail_outsider", None)):
            outsider.exited(code)

    popen.returncode = property(lambda child: vars(child).get("returncode"), set_returncode)


def follow_system(module: Any) -> None:
    def open_call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
        place = exposed()
        return _open(place, _words([*args, *kwargs.values()])) if place else None

    replace(module, "system", wrap(module.system, open_call))


def _open(place: Place, words: list[str]) -> Call:
    name = os.path.basename(next((word for word in " ".join(words[:1]).split() if "=" not in word), "sh"))
    command = place.session.inputs.take({"command": secrets.mask_command(words)})
    return Call(place, "step", secrets.mask_text(name), command, source_line(), {EFFECT: "process"})


def _words(command: Any) -> list[str]:
    """None at all for a command that Python is about to refuse, or that can be read only once."""
    with suppress(TypeError):
        return [os.fsdecode(word) for word in (command if isinstance(command, list | tuple) else [command])]
    return []


def _is_this_python(words: list[str], given: dict[str, Any]) -> bool:
    """Whether the command starts this environment's Python, by name or as a script's first line."""
    program = os.fsdecode(given["executable"] or words[0])
    if os.sep in program:
        program = os.path.join(os.fsdecode(given["cwd"] or ""), program)
    found = shutil.which(program, path=os.pathsep.join(os.get_exec_path(given["env"]))) or ""
    if PYTHON.fullmatch(os.path.basename(found)):
        return _is_ours(found) and not blocking_option(words[1:])
    with suppress(OSError), at(None), open(found, "rb") as script:
        first_line = re.match(rb"#! ?(\S+)\n", script.read(500))
        return bool(first_line and _is_ours(os.fsdecode(first_line[1])))
    return False


def _is_ours(path: str) -> bool:
    folder, name = os.path.split(os.path.abspath(path))
    return bool(PYTHON.fullmatch(name)) and folder == os.path.dirname(sys.executable)
