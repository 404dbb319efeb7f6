"""A subset or a variable that cannot be tested does not stop the others."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from skda._messages import warn


@dataclass
class Untestable:
    #: The column of subsets, if there is one.
    by: str | None
    #: Why each could not be tested.
    variables: dict[str, str] = field(default_factory=dict)
    subsets: dict[str, ValueError] = field(default_factory=dict)

    @contextmanager
    def leaving_out(self, subset: str) -> Iterator[None]:
        """An error in this block leaves the subset out. Without subsets, it stops the run."""
        try:
            yield
        except ValueError as error:
            if not self.by:
                raise
            self.subsets[subset] = error

    def report(self, is_any_left: bool) -> dict[str, str]:
        """Warn of each subset that was left out, and return all the reasons by name."""
        if not is_any_left:
            name, first = next(iter(self.subsets.items()))
            raise ValueError(f"No subset of {self.by!r} could be tested. In {name!r}: {first}") from first
        for name, error in self.subsets.items():
            warn(f"The subset {self.by} = {name} was not tested. {error}")
        return self.variables | {name: str(error) for name, error in self.subsets.items()}
