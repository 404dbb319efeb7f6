"""The record of what `read` decided, left out or changed."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from skda._messages import listed


@dataclass
class Record:
    """What was decided, left out or changed, for ``uns["skda_read"]``."""

    facts: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: By metadata column: the unit that was written beside its numbers.
    units: dict[str, str] = field(default_factory=dict)
    #: By metadata column that holds both numbers and words: the decimal mark of the numbers.
    numbers_among_words: dict[str, str] = field(default_factory=dict)

    def leave_out(self, key: str, names: Iterable[str], why: str) -> None:
        """List ``names`` under ``key``, with a note that says what they are."""
        if names := list(names):
            self.left_out.setdefault(key, []).extend(names)
            self.notes.append(f"Left out {why} ({len(names):,}): {listed(names)}.")

    def warn(self, note: str) -> None:
        """Add a note that the user should see at once."""
        self.notes.append(note)
        self.warnings.append(note)

    def absorb(self, other: "Record") -> None:
        """Add what was left out of one sample's file, but no note a second time."""
        self.notes += [note for note in other.notes if note not in self.notes]
        self.warnings += [note for note in other.warnings if note not in self.warnings]
        for key, names in other.left_out.items():
            self.left_out[key] = list(dict.fromkeys([*self.left_out.get(key, ()), *names]))

    @classmethod
    def joined(cls, records: dict[str, "Record"]) -> "Record":
        """One account of several tables, in which each note names its cohort."""
        whole = cls()
        for cohort, record in records.items():
            whole.notes += [f"{cohort}: {note}" for note in record.notes]
            whole.warnings += [f"{cohort}: {note}" for note in record.warnings]
            whole.numbers_among_words |= record.numbers_among_words
            for key, names in record.left_out.items():
                whole.left_out.setdefault(key, []).extend(names)
            for fact in record.facts:
                values = (other.facts[fact] for other in records.values() if fact in other.facts)
                whole.facts[fact] = ", ".join(dict.fromkeys(values))
        return whole

    def to_uns(self) -> dict[str, object]:
        """Return the account in types that h5ad stores."""
        mixed = {"numbers_among_words": self.numbers_among_words} if self.numbers_among_words else {}
        return {**self.facts, "left_out": self.left_out, "notes": self.notes, **mixed}
