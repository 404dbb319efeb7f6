"""R's serialisation, as in .rds and .RData files, read as data only: functions are passed over.

The format is described in the manual "R Internals". No library is used because, as of rdata 1.1 and
rds2py 0.10, the first stops at the raw vectors that hold sequences, the second at any function in a
workspace and at Latin-1 text, and both expand a file of 100 bytes into gigabytes.
"""

import struct
from collections.abc import Generator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from skda.io._files import ReadError

RDS = b"X\n\x00\x00"
WORKSPACE = b"RDX"
NA_INTEGER = -(2**31)

# The memory that a file may take, in bytes: the least, and more for each byte on disk, up to the most.
LEAST_MEMORY = 2**27
MEMORY_PER_BYTE = 5_000
MOST_MEMORY = 2**32
# Upper bounds on what Python takes for each, in bytes. A text's characters come on top.
OBJECT_BYTES = 1_000
TEXT_BYTES = 100

# R's numbers for its types.
SYMBOL, PAIRLIST, CLOSURE, ENVIRONMENT, PROMISE, CALL, SPECIAL, BUILTIN = range(1, 9)
LOGICAL = 10
INTEGER = 13
DOUBLE = 14
COMPLEX = 15
TEXT = 16
DOTS = 17
LIST = 19
EXPRESSION = 20
BYTECODE, POINTER, WEAK_REFERENCE, RAW, S4 = range(21, 26)
_COMPACT = 238
_LIST_WITH_ATTRIBUTES = 239
_CALL_WITH_ATTRIBUTES = 240
_REPEAT = 243
_FIRST_OF_REPEATS = 244
_NULL = 254
_REFERENCE = 255
_WITHOUT_CONTENT = {241, 242, 250, 251, 252, 253, _NULL}  # and R's built-in environments
_NAMED_ELSEWHERE = {247, 248, 249}  # such as packages
_CHAINS = {PAIRLIST, CLOSURE, PROMISE, CALL, DOTS}
_CHAINS_IN_BYTECODE = {PAIRLIST, CALL, _LIST_WITH_ATTRIBUTES, _CALL_WITH_ATTRIBUTES, _FIRST_OF_REPEATS}
_NUMBERS = {LOGICAL: ">i4", INTEGER: ">i4", DOUBLE: ">f8", COMPLEX: ">c16", RAW: "u1"}
_HAS_ATTRIBUTES = 1 << 9
_HAS_TAG = 1 << 10
_IS_LATIN1 = 1 << 14
_EMPTY_SLOT = "\x01NULL\x01"
_INTEGER = struct.Struct(">i")
_TWO_INTEGERS = struct.Struct(">ii")


class Budget:
    """The memory that reading one file may take. Each allocation is counted before it is made."""

    def __init__(self, file_size: int) -> None:
        self.limit = min(LEAST_MEMORY + MEMORY_PER_BYTE * file_size, MOST_MEMORY)
        self.spent = 0

    def spend(self, size: int) -> None:
        if size < 0:
            raise ValueError("it has a negative length")
        self.spent += size
        if self.spent > self.limit:
            raise ReadError(
                f"It exceeds the limit of {self.limit // 2**20:,} MiB of memory for an R file of its size. "
                'In R, save the study alone with saveRDS(x, "study.rds", compress = FALSE), or filter out '
                "rare taxa first."
            )


@dataclass(slots=True, repr=False, eq=False)
class RObject:
    """`value` is an array, a list of texts or objects, or pairs of a name and an object.

    The slots of an S4 object are its attributes. `stored` is the value or, for one of R's short forms, a
    function that expands it, so that what is never used takes no memory.
    """

    type: int
    stored: Any = ()
    attributes: dict[str, "RObject"] = field(default_factory=dict)

    @property
    def value(self) -> Any:
        if callable(self.stored):
            self.stored = self.stored()
        return self.stored

    def __getitem__(self, name: str) -> "RObject":
        return self.attributes.get(name, NULL)

    def __contains__(self, name: str) -> bool:
        return self[name] is not NULL


NULL = RObject(_NULL)

#: A step of the parser. It yields each step that it needs, and is sent that step's result.
_Step = Generator[Any, Any, Any]


def parse(data: bytearray, budget: Budget) -> dict[str, RObject]:
    """A workspace's objects by name, or the one object of an .rds file under the name ""."""
    is_workspace = data.startswith(WORKSPACE)
    parser = _Parser(data, 7 if is_workspace else 2, budget)
    content = _run(parser.item())
    return pairs(content) if is_workspace else {"": content}


def _run(first: _Step) -> Any:
    """Run steps on a stack of their own, since a dendrogram nests deeper than Python's calls may."""
    stack = [first]
    result = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as finished:
            stack.pop()
            result = finished.value
    return result


class _Parser:
    def __init__(self, data: bytearray, start: int, budget: Budget) -> None:
        self.data = memoryview(data)
        self.position = start
        self.budget = budget
        self.references: list[RObject] = []
        version = self.integer()
        self.take(8)  # the versions of R that wrote it and that can read it
        native = str(self.take(self.length())[:64], "ascii") if version > 2 else "UTF-8"
        self.encoding = native if native.upper().startswith(("CP", "ISO")) else "utf-8"

    def take(self, size: int) -> memoryview:
        start = self.position
        self.position += size
        if size < 0 or self.position > len(self.data):
            raise ValueError("it ends too early")
        return self.data[start : self.position]

    def integer(self) -> int:
        return _INTEGER.unpack(self.take(4))[0]

    def length(self) -> int:
        length = self.integer()
        return int.from_bytes(self.take(8), "big") if length == -1 else length

    def text(self) -> str | None:
        flags, size = _TWO_INTEGERS.unpack(self.take(8))
        if size == -1:
            return None
        stored = self.take(size)
        self.budget.spend(4 * size)  # One emoji widens every character to four bytes.
        try:
            return str(stored, "cp1252" if flags & _IS_LATIN1 else "utf-8")
        except UnicodeDecodeError:
            return str(stored, self.encoding, "replace")

    def texts(self) -> list[str | None]:
        n = self.length()
        self.budget.spend(TEXT_BYTES * n)
        return [self.text() for _ in range(n)]

    def remember(self, found: RObject) -> RObject:
        """Symbols and environments are written once, and afterwards referred to by number."""
        self.references.append(found)
        return found

    def item(self) -> _Step:
        self.budget.spend(OBJECT_BYTES)
        flags = self.integer()
        kind = flags & 0xFF
        if kind in _WITHOUT_CONTENT:
            return NULL
        if kind == _REFERENCE:
            return self.references[(flags >> 8 or self.integer()) - 1]
        if kind == SYMBOL:
            name = self.text()
            return self.remember(NULL if name == _EMPTY_SLOT else RObject(SYMBOL, name))
        if kind in _NAMED_ELSEWHERE:
            self.integer()
            self.texts()
            return self.remember(RObject(kind))
        if kind in _CHAINS:
            return (yield self.chain(flags))
        if kind == ENVIRONMENT:
            return (yield self.environment())
        if kind == _COMPACT:
            about, state, attributes = yield self.items(3)
            return RObject(*_short_form(about, state, self.budget), pairs(attributes))
        found = RObject(kind)
        if kind in (POINTER, WEAK_REFERENCE):
            self.remember(found)
        if kind in (LIST, EXPRESSION):
            found.stored = yield self.items(self.length())
        elif kind == POINTER:
            yield self.items(2)
        elif kind == BYTECODE:
            self.integer()
            yield self.skip_bytecode()
        else:
            found.stored = self.vector(kind)
        if flags & _HAS_ATTRIBUTES:
            found.attributes = pairs((yield self.item()))
        return found

    def items(self, n: int) -> _Step:
        found = []
        for _ in range(n):
            found.append((yield self.item()))
        return found

    def vector(self, kind: int) -> Any:
        if kind in _NUMBERS:
            dtype = np.dtype(_NUMBERS[kind])
            return np.frombuffer(self.take(self.length() * dtype.itemsize), dtype)
        if kind == TEXT:
            return self.texts()
        if kind in (SPECIAL, BUILTIN):
            self.take(self.length())
        elif kind not in (S4, WEAK_REFERENCE):
            raise ValueError(f"it has an object of the unknown type {kind}")
        return ()

    def chain(self, flags: int) -> _Step:
        """A linked list, as pairs of a name and an object."""
        found = RObject(flags & 0xFF, [])
        while flags & 0xFF in _CHAINS:
            if flags & _HAS_ATTRIBUTES:
                yield self.item()
            tag = (yield self.item()) if flags & _HAS_TAG else NULL
            found.value.append((tag.value if tag.type == SYMBOL else "", (yield self.item())))
            flags = self.integer()
        self.position -= 4
        if (last := (yield self.item())) is not NULL:
            found.value.append(("", last))
        return found

    def environment(self) -> _Step:
        found = self.remember(RObject(ENVIRONMENT))
        self.integer()  # whether it is locked
        _, unhashed, hashed, attributes = yield self.items(4)
        buckets = [unhashed, *elements(hashed)]
        found.stored = [pair for bucket in buckets for pair in pairs(bucket).items()]
        found.attributes = pairs(attributes)
        return found

    def skip_bytecode(self) -> _Step:
        yield self.item()
        for _ in range(self.length()):
            kind = self.integer()
            yield self.skip_bytecode() if kind == BYTECODE else self.skip_constant(kind)

    def skip_constant(self, kind: int) -> _Step:
        while kind in _CHAINS_IN_BYTECODE:
            if kind == _FIRST_OF_REPEATS:
                self.integer()
                kind = self.integer()
            if kind in (_LIST_WITH_ATTRIBUTES, _CALL_WITH_ATTRIBUTES):
                yield self.item()
            yield self.item()
            yield self.skip_constant(self.integer())
            kind = self.integer()
        if kind == _REPEAT:
            self.budget.spend(OBJECT_BYTES)
            self.integer()
        else:
            yield self.item()


def _short_form(about: RObject, state: RObject, budget: Budget) -> tuple[int, Any]:
    """The type of a sequence such as 1:n, of numbers as text or of a wrapped vector, and what expands it."""
    form = about.value[0][1].value
    if form in ("compact_intseq", "compact_realseq"):
        kind = INTEGER if form == "compact_intseq" else DOUBLE
        return kind, partial(_sequence, state, kind, budget)
    if form == "deferred_string":
        return TEXT, partial(numbers_as_text, state.value[0][1], budget)
    if form.startswith("wrap_"):
        wrapped = state.value[0][1] if state.type == PAIRLIST else state.value[0]
        return wrapped.type, wrapped.stored
    return _COMPACT, partial(_refuse_form, form)


def _sequence(state: RObject, kind: int, budget: Budget) -> np.ndarray:
    n, first, step = floats(state, budget)
    budget.spend(24 * int(n))
    return (first + step * np.arange(int(n))).astype(_NUMBERS[kind])


def _refuse_form(form: str) -> None:
    raise ReadError(f"It has a vector in the form {form!r}, which only the R package that made it reads.")


def _of_type(item: RObject, *types: int) -> Any:
    """The value of a list or vector, or nothing for NULL.

    Only symbols and environments can be referred to twice. Refusing them here keeps a few bytes from standing
    for the same large content again and again.
    """
    if item.type not in (*types, _NULL, _COMPACT):
        raise ValueError(f"it has an object of type {item.type} in the place of one of type {types[0]}")
    return item.value


def pairs(chain: RObject) -> dict[str, RObject]:
    return dict(_of_type(chain, PAIRLIST))


def elements(vector: RObject) -> list[RObject]:
    return _of_type(vector, LIST)


def texts(vector: RObject) -> list[str | None]:
    return _of_type(vector, TEXT)


def floats(vector: RObject, budget: Budget) -> np.ndarray:
    """A vector of numbers, with NaN for R's NA."""
    stored = np.asarray(_of_type(vector, DOUBLE, INTEGER, LOGICAL))
    budget.spend(9 * len(stored))
    if "integer64" in texts(vector["class"]):
        stored = stored.view(">i8")
    values = stored.astype(float)
    if stored.dtype.kind == "i":
        values[stored == np.iinfo(stored.dtype).min] = np.nan
    return values


def numbers_as_text(vector: RObject, budget: Budget) -> list[str | None]:
    """As R's as.character writes them, but for its choice of scientific notation."""
    numbers = floats(vector, budget)
    budget.spend(2 * TEXT_BYTES * len(numbers))
    return [f"{number:.15g}" if number == number else None for number in numbers.tolist()]
