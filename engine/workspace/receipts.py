"""What each run's applies wrote, and which were interrupted. It reads no git, so every command can ask."""

import fcntl
import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from engine.workspace.disk import write_whole

Move = tuple[str, str]  # from one commit to another
Outcome = Literal["unfinished", "rolled back", "complete"]


@dataclass(frozen=True)
class Receipt:
    run: str
    commit: str = ""  # the commit whose changes are in the operator's files
    writes: list[Move] = field(default_factory=list)  # for each apply, its files before and after
    modes: dict[str, int] = field(
        default_factory=dict
    )  # of what lost its permissions, which git does not keep
    empty: list[str] = field(default_factory=list)  # folders of the operator's that were written into
    unfinished: int = 0  # how many of the last `writes` were interrupted
    aim: str = ""  # what `commit` was then to become

    @classmethod
    def parse(cls, value: dict[str, Any]) -> Self:
        return replace(cls(**value), writes=[(before, after) for before, after in value["writes"]])

    @property
    def reversal(self) -> list[Move]:
        return [(after, before) for before, after in reversed(self.writes)]

    @property
    def settled(self) -> Self:
        """As it was before the interruption."""
        return replace(self, writes=self.writes[: len(self.writes) - self.unfinished], unfinished=0, aim="")

    def reaching(self, commit: str) -> "Receipt":
        """Once an apply of that commit is complete or, for "", an undo."""
        return replace(self, commit=commit, unfinished=0, aim="") if commit else Receipt(self.run)


class Interruption(NamedTuple):
    run: str  # "" if that is not known yet
    command: str  # apply or undo
    outcome: Outcome
    saved: list[str]  # where saves that crossed with it were kept

    def __str__(self) -> str:
        what = f"An {self.command} of run {self.run}" if self.run else f"An {self.command}"
        state = {
            "unfinished": "so your files may hold only part of it",
            "rolled back": "and has been rolled back",
            "complete": "but is complete now",
        }[self.outcome]
        saved = f" Another version of yours is kept in {', '.join(self.saved)}." if self.saved else ""
        return f"{what} was interrupted, {state}.{saved}"


class Receipts:
    def __init__(self, state: Path) -> None:
        self.folder = state / "applies"
        self.journal = self.folder / "journal"
        self.old_journal = state / "apply.journal"  # as version 0.1 wrote it

    def get(self, run: str) -> Receipt | None:
        path = self.folder / f"{run}.json"
        return Receipt.parse(json.loads(path.read_bytes())) if path.exists() else None

    def all(self) -> list[Receipt]:
        return [Receipt.parse(json.loads(path.read_bytes())) for path in self.folder.glob("*.json")]

    def save(self, receipt: Receipt) -> None:
        self._write(f"{receipt.run}.json", asdict(receipt))

    def delete(self, run: str) -> None:
        self.dismiss(run)
        (self.folder / f"{run}.json").unlink(missing_ok=True)

    def report(self, interruption: Interruption) -> None:
        saved = sorted({*self.saved(interruption.run), *interruption.saved})
        self._write(f"{interruption.run}.interrupted", interruption._replace(saved=saved))

    def saved(self, run: str) -> list[str]:
        return [path for one in self.interruptions() if one.run == run for path in one.saved]

    def dismiss(self, run: str) -> None:
        (self.folder / f"{run}.interrupted").unlink(missing_ok=True)

    def interruptions(self) -> list[Interruption]:
        found = []
        for path in sorted(self.folder.glob("*.interrupted")):
            with suppress(FileNotFoundError):  # another command has just told of it
                found.append(Interruption(*json.loads(path.read_bytes())))
        if self.old_journal.exists():
            found.append(Interruption("", "apply", "unfinished", []))
        try:
            with self.journal.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                head = file.readline()
        except (FileNotFoundError, BlockingIOError):  # there is none, or it is under way
            return found
        if not head.endswith(b"\n"):
            return found
        done = json.loads(head)["about"]["done"]
        left = Interruption(done["run"], "apply" if done["commit"] else "undo", "unfinished", [])
        return [*(one for one in found if one.run != left.run), left]

    def news(self) -> list[Interruption]:
        """What to tell the operator. One that needs nothing more of them is told only once."""
        found = self.interruptions()
        for one in found:
            if one.outcome != "unfinished":
                self.dismiss(one.run)
        return found

    def _write(self, name: str, value: object) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        write_whole(self.folder / name, json.dumps(value).encode())
