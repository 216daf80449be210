"""A run's records, sorted into the shapes that readers want."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TypeVar, cast

from msgspec import Struct, field

from backtrail.journal.folder import RunFolder
from backtrail.journal.reader import MakeTyped
from backtrail.journal.records import ROOT, Begin, End, Exit, Piece, Process, Record, Start
from backtrail.journal.writer import CUT_SUFFIX
from backtrail.model.step import EFFECTS
from backtrail.model.values import untyped

R = TypeVar("R")


class Entry(Struct, eq=False):
    """The records of one step."""

    start: Start
    process: int  # the first lane of the process that wrote it
    pieces: list[Piece] = field(default_factory=list)
    end: End | None = None
    covered: bool = False  # inside an effect, so that a replay never reaches it

    @property
    def inner_lane(self) -> int:
        return self.start.id if self.start.inner_lane is None else self.start.inner_lane


class Tape:
    def __init__(self, folder: RunFolder, make_typed: MakeTyped = untyped) -> None:
        self.id = folder.id
        self.live = folder.is_live()  # asked first, so that a run that ends meanwhile is not taken for crashed
        self.damage: list[str] = []
        self._records: dict[type, list[tuple[int, Record]]] = defaultdict(list)
        entries: dict[int, Entry] = {}
        for name, journal in folder.read(make_typed).items():
            if name.endswith(CUT_SUFFIX):
                self.damage.append(f"{name} could not be written to its end")
            elif journal.unread and not self.live:
                self.damage.append(f"the last {journal.unread} bytes of {name} are torn or damaged")
            process = ROOT
            for record in journal.records:
                if type(record) is Start:
                    entries[record.id] = Entry(record, process)
                elif type(record) is End or type(record) is Piece:
                    _attach(entries.get(record.id), record, process)
                else:
                    process = record.lane if type(record) is Process else process
                    self._records[type(record)].append((process, record))
        if not (self._records[Process] or self.live or self.damage) and self._records[Exit]:
            self.damage.append("the journal of the program's process is empty or missing")
        self.entries = dict(sorted(entries.items(), key=lambda item: item[1].start.time))
        for entry in self.entries.values():
            if parent := entries.get(entry.start.parent):
                entry.covered = parent.covered or parent.start.kind in EFFECTS

    @property
    def begin(self) -> Begin | None:
        return next(self.all(Begin), None)

    def all(self, kind: type[R], process: int | None = None) -> Iterator[R]:
        """The records of one kind, from every process or from one."""
        return (cast(R, record) for writer, record in self._records[kind] if process in (None, writer))


def _attach(entry: Entry | None, record: End | Piece, process: int) -> None:
    if entry is None or entry.process != process:  # a forked child may unwind through its parent's steps
        return
    if isinstance(record, End):
        entry.end = record
    else:
        entry.pieces.append(record)
