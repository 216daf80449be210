"""A child process that is not in the run. Its exit status, and what it writes to pipes, are an effect.

In a replay a stand-in takes its place, so that the program still has a real process to read, wait for or kill.
"""

import os
import sys
from _thread import allocate_lock, start_new_thread
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from backtrail.runtime.boundary import Call
from backtrail.runtime.context import at
from backtrail.runtime.decisions import Emit, Halt, Script, advance

_PIPES = {"stdout": ("c2pread", "c2pwrite"), "stderr": ("errread", "errwrite")}
_STAND_IN = """
import _thread, os, signal, sys
os.close(1), os.close(2)
if sys.argv[2]:
    _thread.start_new_thread(lambda: all(iter(lambda: os.read(0, 65536), b"")), ())
code = int(os.read(int(sys.argv[1]), 9) or 1)
if code < 0:
    code == -9 or signal.signal(-code, signal.SIG_DFL)
    os.kill(os.getpid(), -code)
os._exit(code)
"""


class Outsider:
    """Its pieces are `[stream, bytes]`, with no bytes at the stream's end, and `["exit", status]`."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._pipes: dict[str, int] = {}  # the ends that lead to the program
        self._unfinished = {"exit"}
        self._is_replayed = False
        self._lock = allocate_lock()

    def begin(self, given: dict[str, Any], start: Callable[..., None]) -> None:
        call = self._call
        try:
            self._is_replayed = bool(call.script and advance(call.script))
            writers = {name: given[write] for name, (read, write) in _PIPES.items() if given[read] != -1}
            self._pipes = {name: os.dup(descriptor) for name, descriptor in writers.items()}
            self._unfinished |= writers.keys()
            if call.script and self._is_replayed:
                self._stand_in(call.script, given, start)
            else:
                self._tee(writers, start)
        except BaseException as error:
            call.fail(error)
            self._close_pipes()
            raise

    def exited(self, code: int) -> None:
        if not self._is_replayed:
            self._keep("exit", code)

    def cancel(self) -> None:
        """The program ends the process, as after a timeout. In a replay it must get the chance to do so again."""
        self._call.end("cancelled")
        if self._is_replayed:
            self._close_pipes()

    def _tee(self, writers: dict[str, int], start: Callable[..., None]) -> None:
        sources = {}
        with ExitStack() as unless_started:
            for name, descriptor in writers.items():
                sources[name], sink = os.pipe()
                unless_started.callback(os.close, sources[name])
                os.dup2(sink, descriptor, inheritable=False)
                os.close(sink)
            start()
            unless_started.pop_all()
        self._started()
        for name, source in sources.items():
            start_new_thread(self._pump, (name, source, self._pipes.pop(name)))

    def _started(self) -> None:
        self._call.piece(["start", None])
        self._call.session.open_streams[self._call.step] = lambda: self._call.end("abandoned")

    def _pump(self, name: str, source: int, sink: int) -> None:
        with at(None), open(source, "rb", buffering=0) as reader:
            with suppress(OSError):  # the program has closed its end, and the child now finds the same
                while data := reader.read(65536):
                    self._keep(name, data)
                    _write(sink, data)
            self._keep(name, b"")
            os.close(sink)

    def _stand_in(self, script: Script, given: dict[str, Any], start: Callable[..., None]) -> None:
        told, self._pipes["exit"] = os.pipe()
        try:
            command = [sys.executable, "-ISc", _STAND_IN, str(told), "drain" * (given["p2cread"] != -1)]
            nothing_else = dict.fromkeys(("executable", "preexec_fn", "cwd", "env", "uid", "gid", "gids"))
            start(args=command, shell=False, close_fds=True, pass_fds=(told,), **nothing_else)
        finally:
            os.close(told)
        self._started()
        start_new_thread(self._feed, (script,))

    def _feed(self, script: Script) -> None:
        with suppress(Halt, Exception), at(None):
            while isinstance(answer := advance(script), Emit):
                name, value = answer.value
                self._call.piece(answer.value)
                with suppress(OSError, KeyError):
                    _write(self._pipes[name], b"%d" % value if name == "exit" else value)
                    if value == b"":
                        os.close(self._pipes.pop(name))
            self._call.end("ok")

    def _keep(self, name: str, value: Any) -> None:
        with self._lock:
            if not self._call.ended:
                self._call.piece([name, value])
                if name == "exit" or not value:
                    self._unfinished.discard(name)
                if not self._unfinished:
                    self._call.session.open_streams.pop(self._call.step, None)
                    self._call.end("ok")

    def _close_pipes(self) -> None:
        for name in _PIPES:
            with suppress(KeyError):
                os.close(self._pipes.pop(name))


def _write(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]
