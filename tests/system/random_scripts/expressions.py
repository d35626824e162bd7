"""Random expressions of a given type, each with a function that evaluates it.

Where the manual leaves a result open, nothing is generated: a divisor is never 0, a shift is less
than 64, and `~` gets 64-bit operands. `suits_bpftrace` also leaves out where we differ from
bpftrace on purpose: signed division, and the negation of unsigned numbers.
"""

import operator
import random
from contextlib import contextmanager

from .model import (
    BOOL,
    INT64,
    INTEGERS,
    STRING,
    UINT8,
    UINT64,
    Expression,
    Group,
    Integer,
    common_type,
    quotient,
    zero_of,
)

ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "/": quotient,
    "%": lambda left, right: left - right * quotient(left, right),
    "<<": operator.lshift,
    ">>": lambda left, right: UINT64.wrap(left) >> right,
}
COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def constant(text, type_, value):
    return Expression(text, type_, lambda state: value)


def derived(pattern, type_, function, *operands):
    """Evaluates all the operands, from left to right."""
    return Expression(
        pattern.format(*(each.text for each in operands)),
        type_,
        lambda state: function(*(each.run(state) for each in operands)),
    )


def variable(name, type_):
    return Expression(name, type_, lambda state: state.variables[name])


def cast(type_, value):
    return derived(f"(({type_})({{}}))", type_, type_.wrap, value)


def literal_beside(other, number):
    """One that is not negative takes the sign of the other operand."""
    signed = number < 0 or other.type.signed
    type_ = next(each for each in INTEGERS if each.signed == signed and each.wrap(number) == number)
    return constant(f"({number})" if number < 0 else str(number), type_, number)


def arithmetic(symbol, left, right):
    type_ = Integer(64, left.type.signed or right.type.signed or symbol == "-")

    def compute(a, b):
        return type_.wrap(ARITHMETIC[symbol](type_.wrap(a), type_.wrap(b)))

    return derived(f"({{}} {symbol} {{}})", type_, compute, left, right)


def with_literal(symbol, left, number):
    return arithmetic(symbol, left, literal_beside(left, number))


def unknown(value):
    """The same bits, in a way that no compiler can see through."""
    return arithmetic("^", variable("$zero", UINT64), value)


def fields_of(group):
    for index, type_ in enumerate(group.type.members):
        name = group.type.names[index] if group.type.names else index
        yield derived(f"{{}}.{name}", type_, operator.itemgetter(index), group)


def members_of(value):
    """The value, and everything inside it."""
    yield value
    if isinstance(value.type, Group):
        for field in fields_of(value):
            yield from members_of(field)


def map_place(map_, key):
    return map_.name if map_.key is None else f"{map_.name}[{key.text}]"


class Expressions:
    def __init__(self, seed, suits_bpftrace):
        self.random = random.Random(seed)
        self.suits_bpftrace = suits_bpftrace
        self.readable = []  # expressions for what is in scope
        self.writable = []  # variables
        self.maps = []
        self.has_effects = True
        self.name_count = 0
        lengths = self.random.choice([(0, 1, 3, 7), (2, 7, 8, 15, 16, 33), (5, 64, 200, 1000)])
        stem = "".join(self.random.choices("abc", k=max(lengths)))
        self.strings = [stem[:length] + end for length in lengths for end in ("", "z")]

    def chance(self, probability):
        return self.random.random() < probability

    def new_name(self, prefix):
        self.name_count += 1
        return f"{prefix}{self.name_count}"

    @contextmanager
    def scope(self, has_effects=True):
        outer = self.readable, self.writable, self.has_effects
        self.readable, self.writable = list(self.readable), list(self.writable)
        self.has_effects &= has_effects
        yield
        self.readable, self.writable, self.has_effects = outer

    def any_type(self, depth=2):
        if depth and self.chance(0.2):
            members = tuple(self.any_type(depth - 1) for _ in range(self.random.randint(2, 4)))
            return Group(members, tuple("wxyz"[: len(members)]) if self.chance(0.4) else ())
        return self.random.choice([*INTEGERS, INT64, UINT64, BOOL, STRING, STRING])

    def narrower(self, type_):
        """A type whose values may be stored in `type_` without changing it."""
        if isinstance(type_, Group):
            return Group(tuple(map(self.narrower, type_.members)), type_.names)
        if isinstance(type_, Integer) and self.chance(0.4):
            return self.random.choice([each for each in INTEGERS if type_.holds(each)])
        return type_

    def number(self):
        power = 1 << self.random.choice([7, 8, 15, 16, 31, 32, 63, self.random.randrange(63)])
        choices = [self.random.randint(-4, 9), power, power - 1, -power]
        return max(
            INT64.wrap(self.random.choice([*choices, self.random.getrandbits(64)])), 1 - 2**63
        )

    def of(self, type_, depth):
        if depth > 0 and self.chance(0.1):
            return self.choice(self.of(type_, depth - 1), self.fitting(type_, depth - 1), depth)
        if depth > 0 and self.chance(0.04):
            return self.block(type_, depth)
        if isinstance(type_, Integer):
            value = self.integer(depth)
            return value if value.type == type_ else cast(type_, value)
        if type_ == BOOL:
            return self.boolean(depth)
        if self.chance(0.6) and (known := self.stored(lambda each: each == type_, depth)):
            return known
        if type_ == STRING:
            text = self.random.choice(self.strings)
            if depth > 0 and self.chance(0.2):
                return self.copied(self.of(STRING, depth - 1))
            return constant(f'"{text}"', STRING, text)
        members = [self.of(member, depth - 1) for member in type_.members]
        fields = [f"{name}={{}}" for name in type_.names] or ["{}"] * len(members)
        return derived(f"({', '.join(fields)})", type_, lambda *values: values, *members)

    def copied(self, text):
        """The size, which counts the terminator, is not known until it runs."""
        size = with_literal("+", cast(UINT8, unknown(self.integer(0))), 1)
        return derived("str({}, {})", STRING, lambda s, n: s[: n - 1], text, size)

    def fitting(self, type_, depth):
        return self.of(self.narrower(type_), depth)

    def stored(self, accepts, depth):
        """Something in a variable or a map, if there is any of such a type."""
        maps = [each for each in self.maps if each.aggregation != "stats"]
        sources = self.readable
        if maps and depth > 0 and self.chance(0.3):
            sources = list(members_of(self.map_read(self.random.choice(maps), depth - 1)))
        found = [each for each in sources if accepts(each.type)]
        return self.random.choice(found) if found else None

    def key(self, map_, depth):
        """Mostly from a few, so that entries are met again."""
        if map_.key is None:
            return constant("", None, None)
        return self.small(self.narrower(map_.key), depth)

    def small(self, type_, depth):
        if isinstance(type_, Group):
            members = [self.small(member, depth) for member in type_.members]
            return derived(f"({', '.join(['{}'] * len(members))})", type_, lambda *v: v, *members)
        if isinstance(type_, Integer) and self.chance(0.9):
            bit = with_literal("&", self.integer(depth), 1)
            return cast(type_, with_literal("-", bit, int(type_.signed)))
        return self.of(type_, depth)

    def map_read(self, map_, depth):
        key = self.key(map_, depth)

        def run(state):
            stored = state.entries(map_).get(key.run(state))
            return zero_of(map_.read_type) if stored is None else map_.read(stored)

        value = Expression(map_place(map_, key), map_.read_type, run)
        return cast(map_.read_type, value) if map_.aggregation else value

    def choice(self, first, second, depth):
        condition = self.boolean(depth - 1)
        type_ = first.type
        if isinstance(type_, Integer):
            type_ = common_type(first.type, second.type)
        if self.chance(0.5):
            first, second = second, first

        def run(state):
            value = (first if condition.run(state) else second).run(state)
            return type_.wrap(value) if isinstance(type_, Integer) else value

        return Expression(f"({condition.text} ? {first.text} : {second.text})", type_, run)

    def block(self, type_, depth):
        name, first = self.new_name("$t"), self.of(self.any_type(1), depth - 1)
        with self.scope():
            self.readable += list(members_of(variable(name, first.type))) * 4
            last = self.of(type_, depth - 1)

        def run(state):
            state.variables[name] = first.run(state)
            return last.run(state)

        return Expression(f"({{ let {name} = {first.text}; {last.text} }})", type_, run)

    def integer(self, depth):
        """Of any width and sign."""
        if depth <= 0 or self.chance(0.15):
            known = self.stored(lambda each: isinstance(each, Integer), depth)
            if known and self.chance(0.9):
                return known
            number = self.number()
            return cast(self.random.choice(INTEGERS), constant(str(number), INT64, number))
        makers = [self.binary] * 8 + [self.converted] * 2
        if self.chance(0.01):
            return self.chain()
        makers += [self.character, self.unary, self.mixed_choice, self.increment, self.integer_call]
        return self.random.choice(makers)(depth)

    def operands(self, depth):
        """A deep right side keeps many values waiting."""
        left = self.integer(self.random.choice([0, 1, depth - 1]) if depth > 1 else 0)
        if self.chance(0.25):
            return left, literal_beside(left, self.number())
        return left, self.integer(depth - 1)

    def right_side(self, symbol, left, depth):
        if symbol in ("<<", ">>"):
            if self.chance(0.5):
                return literal_beside(left, self.random.randrange(64))
            return with_literal("&", cast(UINT8, self.integer(depth - 1)), 63)
        if self.chance(0.25):
            return literal_beside(left, self.number() or 1)
        right = self.integer(depth - 1)
        return with_literal("|", right, 1) if symbol in "/%" else right

    def binary(self, depth):
        symbol = self.random.choice([*ARITHMETIC, "+", "-", "^"])
        left = self.integer(self.random.choice([0, 1, depth - 1]) if depth > 1 else 0)
        right = self.right_side(symbol, left, depth)
        if symbol in "/%" and self.suits_bpftrace:
            left, right = cast(UINT64, left), cast(UINT64, right)
        return arithmetic(symbol, left, right)

    def chain(self):
        """Every left side waits for the end of it, and they may be more than the stack holds."""
        value = self.integer(1)
        for _ in range(self.random.choice([12, 30, 70])):
            left = arithmetic("*", self.integer(0), self.integer(0))
            value = arithmetic(self.random.choice("+-^"), left, value)
        return value

    def character(self, depth):
        text = self.stored(lambda each: each == STRING, 0)
        if not text:
            return self.binary(depth)
        length = cast(UINT64, derived("strlen({})", UINT64, len, text))
        with self.scope(has_effects=False):
            number = cast(UINT64, self.integer(depth - 1))
        index = arithmetic("%", number, with_literal("+", length, 1))
        return cast(UINT8, derived("{}[{}]", UINT8, lambda s, i: ord(f"{s}\0"[i]), text, index))

    def converted(self, depth):
        value = self.boolean(depth - 1) if self.chance(0.3) else self.integer(depth - 1)
        return cast(self.random.choice(INTEGERS), value)

    def unary(self, depth):
        if self.chance(0.5):
            operand = self.of(INT64, depth - 1) if self.suits_bpftrace else self.integer(depth - 1)
            return derived("(-{})", INT64, lambda a: INT64.wrap(-a), operand)
        type_ = self.random.choice([INT64, UINT64])
        return derived("(~{})", type_, lambda a: type_.wrap(~a), self.of(type_, depth - 1))

    def mixed_choice(self, depth):
        return self.choice(self.integer(depth - 1), self.integer(depth - 1), depth)

    def increment(self, depth):
        targets = [each for each in self.writable if each.type in (INT64, UINT64)]
        if not targets or not self.has_effects:
            return self.binary(depth)
        target = self.random.choice(targets)
        symbol, step = ("--", -1) if target.type.signed and self.chance(0.5) else ("++", 1)
        is_prefix = self.chance(0.5)

        def run(state):
            old = state.variables[target.text]
            state.variables[target.text] = target.type.wrap(old + step)
            return state.variables[target.text] if is_prefix else old

        text = symbol + target.text if is_prefix else target.text + symbol
        return Expression(f"({text})", target.type, run)

    def integer_call(self, depth):
        keyed = [each for each in self.maps if each.key is not None]
        if keyed and self.chance(0.3):
            map_ = self.random.choice(keyed)
            size = Expression(f"len({map_.name})", INT64, lambda state: len(state.entries(map_)))
            return cast(INT64, size)
        if self.chance(0.5):
            return cast(UINT64, derived("strlen({})", UINT64, len, self.of(STRING, depth - 1)))
        type_ = self.random.choice(INTEGERS[::2])

        def swap(number):
            return int.from_bytes(number.to_bytes(type_.bits // 8, "little"), "big")

        return derived("bswap({})", type_, swap, self.of(type_, depth - 1))

    def boolean(self, depth):
        """Never a literal, which would let a choice take the type of one arm."""
        if self.chance(0.15) and (known := self.stored(lambda each: each == BOOL, depth)):
            return known
        makers = [self.comparison] * 4
        if depth > 0:
            makers += [self.logical, self.logical, self.negation, self.equality, self.boolean_call]
        return self.random.choice(makers)(depth)

    def comparison(self, depth):
        symbol = self.random.choice(list(COMPARISONS))
        left, right = self.operands(depth)
        type_ = common_type(left.type, right.type)

        def compare(a, b):
            return COMPARISONS[symbol](type_.wrap(a), type_.wrap(b))

        return derived(f"({{}} {symbol} {{}})", BOOL, compare, left, right)

    def condition(self, depth):
        return self.integer(depth) if self.chance(0.2) else self.boolean(depth)

    def logical(self, depth):
        left, right = self.condition(depth - 1), self.condition(depth - 1)
        symbol, combine = self.random.choice([("&&", all), ("||", any)])
        return Expression(
            f"({left.text} {symbol} {right.text})",
            BOOL,
            lambda state: combine(each.run(state) for each in (left, right)),
        )

    def negation(self, depth):
        return derived("(!{})", BOOL, operator.not_, self.condition(depth - 1))

    def equality(self, depth):
        with self.scope(has_effects=False):
            left = self.stored(lambda each: each == STRING or isinstance(each, Group), depth)
        if not left:
            return self.comparison(depth)
        symbol = self.random.choice(["==", "!="])
        right = self.fitting(left.type, depth - 1)
        if isinstance(left.type, Group) and self.chance(0.5):
            right = self.rebuilt(left)
        return derived(f"({{}} {symbol} {{}})", BOOL, COMPARISONS[symbol], left, right)

    def rebuilt(self, group):
        """Nearly or quite the same value, with the fields of a record in another order."""
        members = [
            self.fitting(each.type, 0) if self.chance(0.2) else each for each in fields_of(group)
        ]
        texts = [each.text for each in members]
        if group.type.names:
            texts = list(map("{}={}".format, group.type.names, texts))
            self.random.shuffle(texts)
        return Expression(
            f"({', '.join(texts)})", group.type, lambda s: tuple(each.run(s) for each in members)
        )

    def boolean_call(self, depth):
        keyed = [each for each in self.maps if each.key is not None]
        if keyed and self.chance(0.5):
            map_ = self.random.choice(keyed)
            key = self.key(map_, depth - 1)
            text = f"has_key({map_.name}, {key.text})"
            return Expression(text, BOOL, lambda state: key.run(state) in state.entries(map_))
        left, right = self.stored(lambda each: each == STRING, 0), self.of(STRING, depth - 1)
        if not left:
            return self.comparison(depth)
        if self.chance(0.5):
            return derived("strcontains({}, {})", BOOL, operator.contains, left, right)
        size = max(1, len(self.random.choice(self.strings)))
        pattern = f"(strncmp({{}}, {{}}, {size}) == 0)"
        return derived(pattern, BOOL, lambda a, b: a[:size] == b[:size], left, right)
