"""The types and values of the language, and how they print."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Integer:
    bits: int
    signed: bool

    def __str__(self):
        return f"{'' if self.signed else 'u'}int{self.bits}"

    def wrap(self, number):
        low = -(1 << self.bits - 1) if self.signed else 0
        return (number - low) % (1 << self.bits) + low

    def holds(self, other):
        if self.signed == other.signed:
            return other.bits <= self.bits
        return self.signed and other.bits < self.bits


@dataclass(frozen=True)
class Group:
    """A tuple, or with names a record."""

    members: tuple
    names: tuple = ()


BOOL, STRING = "bool", "string"
INTEGERS = [Integer(bits, signed) for bits in (8, 16, 32, 64) for signed in (False, True)]
UINT8, UINT64, INT64 = INTEGERS[0], INTEGERS[-2], INTEGERS[-1]


def common_type(left, right):
    """The smallest that holds both, or else int64."""
    return next((each for each in INTEGERS if each.holds(left) and each.holds(right)), INT64)


def zero_of(type_):
    if isinstance(type_, Group):
        return tuple(map(zero_of, type_.members))
    return {BOOL: False, STRING: ""}.get(type_, 0)


def shown(type_, value):
    if not isinstance(type_, Group):
        return str(value).lower() if type_ == BOOL else str(value)
    members = list(map(shown, type_.members, value))
    if type_.names:
        return "{ " + ", ".join(map(".{} = {}".format, type_.names, members)) + " }"
    return f"({', '.join(members)})"


def quotient(left, right):
    """Toward zero."""
    size = abs(left) // abs(right)
    return size if (left < 0) == (right < 0) else -size


# How each sums up the numbers that it was given.
AGGREGATIONS = {
    "count": len,
    "sum": sum,
    "min": min,
    "max": max,
    "avg": lambda numbers: quotient(sum(numbers), len(numbers)),
    "stats": None,
}


@dataclass
class Map:
    name: str
    key: object  # None for a map of one value
    value: object  # for an aggregation, the type of its argument
    aggregation: str = ""

    @property
    def read_type(self):
        if not self.aggregation:
            return self.value
        return Integer(64, self.value.signed and self.aggregation != "count")

    def read(self, stored):
        if not self.aggregation:
            return stored
        return self.read_type.wrap(AGGREGATIONS[self.aggregation](stored))

    def line(self, key, stored):
        label = "" if self.key is None else shown(self.key, key)
        if self.key is not None:
            label = f"[{label[1:-1] if isinstance(self.key, Group) else label}]"
        if self.aggregation == "stats":
            summary = Group((INT64,) * 3, ("count", "average", "total"))
            figures = (len(stored), AGGREGATIONS["avg"](stored), sum(stored))
            return f"{self.name}{label}: {shown(summary, figures)}"
        return f"{self.name}{label}: {shown(self.read_type, self.read(stored))}"


@dataclass
class State:
    """A script as it runs."""

    variables: dict = field(default_factory=dict)
    maps: dict = field(default_factory=dict)
    printed: list = field(default_factory=list)

    def entries(self, map_):
        return self.maps.setdefault(map_.name, {})


@dataclass
class Expression:
    text: str
    type: object
    run: Callable


@dataclass(eq=False)
class Statement:
    """`parts` are text and lists of statements. `run` returns None or the jump that it makes."""

    parts: list
    run: Callable
    declares: str = ""


def run_block(statements, state):
    for statement in statements:
        if jump := statement.run(state):
            return jump
    return None


def block_text(statements, indent=""):
    def part_text(part):
        if isinstance(part, str):
            return part
        return block_text(part, indent + "  ")

    lines = (f"{indent}  {''.join(map(part_text, each.parts))}\n" for each in statements)
    return "{\n" + "".join(lines) + indent + "}"
