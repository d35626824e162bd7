"""Random statements, and whole scripts."""

import re
from dataclasses import dataclass

from .expressions import (
    ARITHMETIC,
    Expressions,
    arithmetic,
    cast,
    constant,
    map_place,
    members_of,
    unknown,
    variable,
    with_literal,
)
from .model import (
    AGGREGATIONS,
    BOOL,
    INT64,
    INTEGERS,
    STRING,
    UINT64,
    Group,
    Integer,
    Map,
    State,
    Statement,
    block_text,
    run_block,
    shown,
    zero_of,
)

# A zero that no compiler can see through.
UNKNOWN_ZERO = "@zero = (uint64)0; $zero = @zero;"


def assignment(text, name, value, declares=""):
    def run(state):
        state.variables[name] = value.run(state)

    return Statement([text], run, declares)


def loop(opening, name, values, body):
    def run(state):
        for value in values(state):
            state.variables[name] = value
            jump = run_block(body, state)
            if jump in ("break", "return"):
                return None if jump == "break" else jump
        return None

    return Statement([opening, body], run)


class Statements(Expressions):
    def __init__(self, seed, suits_bpftrace):
        super().__init__(seed, suits_bpftrace)
        self.nesting_chance = self.random.choice([0.2, 0.3, 0.5])

    def depth(self):
        return self.random.choice([0, 1, 1, 2, 2, 3, 4, 7])

    def body(self, nesting, jumps, extra=()):
        with self.scope():
            self.readable += list(extra) * 4
            return [self.statement(nesting, jumps) for _ in range(self.random.randint(1, 4))]

    def statement(self, nesting, jumps=()):
        """`jumps` are the words that may leave the enclosing loop."""
        makers = [self.declaration, self.printing, self.printing, self.update]
        makers += [self.reassignment] * 3
        if self.maps:
            makers += [self.map_write, self.map_write, self.map_delete, self.map_loop]
        if nesting and self.chance(self.nesting_chance):
            makers = [self.conditional, self.conditional, self.range_loop, self.range_loop]
            return self.random.choice([*makers, self.while_loop, self.unroll])(nesting - 1, jumps)
        if jumps and self.chance(0.2):
            return self.jump("return" if self.chance(0.03) else self.random.choice(jumps))
        return self.random.choice(makers)()

    def declaration(self):
        name, type_ = self.new_name("$v"), self.any_type()
        value = self.fitting(type_, self.random.randint(0, 2))
        if isinstance(type_, Integer) and self.chance(0.7):
            value = cast(value.type, with_literal("+", unknown(value), self.number()))
        if isinstance(type_, Integer) and self.chance(0.4):
            text = f"let {name}: {type_} = {value.text};"
            if self.chance(0.2):
                text, value = f"let {name}: {type_};", constant("", type_, 0)
        else:
            text = f"{name} = {value.text};"
            if value.type != type_:
                text += f" if ($zero) {{ {name} = {self.of(type_, 0).text}; }}"
        self.writable.append(variable(name, type_))
        self.readable += members_of(variable(name, type_))
        return assignment(text, name, value, declares=name)

    def reassignment(self):
        target = self.random.choice(self.writable)
        value = self.fitting(target.type, self.depth())
        if isinstance(target.type, Group) and not target.type.names and self.chance(0.5):
            value = self.rebuilt(target)
        return assignment(f"{target.text} = {value.text};", target.text, value)

    def update(self):
        target, symbol = self.random.choice(self.writable), self.random.choice(list(ARITHMETIC))
        if target.type not in (INT64, UINT64) or (symbol in "/%" and self.suits_bpftrace):
            return self.reassignment()
        right = self.right_side(symbol, target, self.depth())
        value = arithmetic(symbol, target, right)
        if value.type != target.type:
            return self.reassignment()
        return assignment(f"{target.text} {symbol}= {right.text};", target.text, value)

    def printing(self, value=None):
        value = value or self.of(self.any_type(), self.depth())
        text = f"print({value.text});"
        if isinstance(value.type, Integer) and self.chance(0.3):
            wide = cast(Integer(64, value.type.signed), value)
            text = f'printf("%l{"d" if value.type.signed else "u"}\\n", {wide.text});'
        elif "@" in value.text or value.type == STRING:
            # In a tuple, an entry of a map prints as any value does, and "" takes a line.
            text = f"print(({value.text}, 0));"
            return Statement(
                [text], lambda s: s.printed.append(f"({shown(value.type, value.run(s))}, 0)")
            )
        return Statement([text], lambda s: s.printed.append(shown(value.type, value.run(s))))

    def map_declaration(self):
        """The first write has the map's own types, and later ones may be narrower."""
        parts = tuple(self.any_type(0) for _ in range(self.random.randrange(4)))
        key = Group(parts) if len(parts) > 1 else next(iter(parts), None)
        map_ = Map(self.new_name("@m"), key, self.any_type())
        if self.chance(0.5):
            map_.aggregation = self.random.choice(list(AGGREGATIONS))
            may_overflow = map_.aggregation not in ("avg", "stats")
            map_.value = self.random.choice(INTEGERS if may_overflow else INTEGERS[:6])
        with self.scope(has_effects=False):
            first_key = constant("", None, None) if key is None else self.small(key, 0)
            statement = self.store(map_, first_key, self.of(map_.value, 1))
        statement.declares = map_.name
        self.maps.append(map_)
        return statement

    def store(self, map_, key, value):
        text = value.text
        if map_.aggregation:
            text = "count()" if map_.aggregation == "count" else f"{map_.aggregation}({text})"

        def run(state):
            entries, place, new = state.entries(map_), key.run(state), value.run(state)
            entries[place] = [*entries.get(place, []), new] if map_.aggregation else new

        return Statement([f"{map_place(map_, key)} = {text};"], run)

    def map_write(self):
        """Without side effects, as the order of the key and the value is not specified."""
        map_ = self.random.choice(self.maps)
        with self.scope(has_effects=False):
            key = self.key(map_, self.random.randint(0, 2))
            if map_.aggregation:
                return self.store(map_, key, self.of(map_.value, self.depth()))
            value = self.fitting(map_.value, self.depth())
        if map_.value not in (INT64, UINT64) or self.chance(0.4):
            return self.store(map_, key, value)
        is_increment = self.chance(0.5)

        def run(state):
            entries, place = state.entries(map_), key.run(state)
            step = 1 if is_increment else value.run(state)
            entries[place] = map_.value.wrap(entries.get(place, 0) + step)

        change = "++" if is_increment else f" += {value.text}"
        return Statement([f"{map_place(map_, key)}{change};"], run)

    def map_delete(self):
        map_ = self.random.choice(self.maps)
        if map_.key is None:
            return self.map_write()
        key = self.key(map_, 1)

        def run(state):
            was_there = state.entries(map_).pop(key.run(state), None) is not None
            state.printed.append(shown(BOOL, was_there))

        return Statement([f"print(delete({map_.name}, {key.text}));"], run)

    def map_loop(self):
        """Adds something up, since the order of the entries is not specified."""
        map_ = self.random.choice(self.maps)
        if map_.key is None or map_.aggregation == "stats":
            return self.map_write()
        name, total = self.new_name("$e"), variable(self.new_name("$s"), UINT64)
        entry = list(members_of(variable(name, Group((map_.key, map_.read_type)))))[1:]
        if map_.aggregation:
            entry[-1] = cast(map_.read_type, entry[-1])
        with self.scope(has_effects=False):
            self.readable += entry * len(self.readable)
            term = self.of(UINT64, self.depth())
            step = arithmetic("+", total, term)
            body = [self.jump("continue")] if self.chance(0.3) else []
            body.append(assignment(f"{total.text} += {term.text};", total.text, step))

        def entries(state):
            return [(key, map_.read(stored)) for key, stored in state.entries(map_).items()]

        inner = loop(f"for ({name} : {map_.name}) ", name, entries, body)

        def run(state):
            state.variables[total.text] = 0
            inner.run(state)
            state.printed.append(str(total.run(state)))

        return Statement(
            [f"{total.text} = (uint64)0; ", *inner.parts, f" print({total.text});"], run
        )

    def jump(self, word):
        condition = self.condition(1)
        return Statement(
            [f"if ({condition.text}) {{ {word}; }}"],
            lambda state: word if condition.run(state) else None,
        )

    def conditional(self, nesting, jumps):
        condition, body = self.condition(self.depth()), self.body(nesting, jumps)
        otherwise = self.body(nesting, jumps) if self.chance(0.5) else []
        return Statement(
            [f"if ({condition.text}) ", body, *([" else ", otherwise] if otherwise else [])],
            lambda state: run_block(body if condition.run(state) else otherwise, state),
        )

    def range_loop(self, nesting, _jumps):
        name, type_ = self.new_name("$i"), self.random.choice(INTEGERS)
        base = self.random.choice([0, -2 * type_.signed, (1 << type_.bits - 1) - 8])
        with self.scope(has_effects=False):
            start, end = (
                cast(type_, with_literal("+", with_literal("&", self.integer(1), mask), low))
                for mask, low in ((1, base), (3, base + 1))
            )
        body = self.body(nesting, ("break", "continue"), [variable(name, type_)])
        opening = f"for ({name} : {start.text}..{end.text}) "
        return loop(opening, name, lambda state: range(start.run(state), end.run(state)), body)

    def while_loop(self, nesting, _jumps):
        name, count = self.new_name("$i"), self.random.randint(1, 3)
        body = self.body(nesting, ("break", "continue"), [variable(name, INT64)])
        opening = f"{name} = (int64)0; while ({name}++ < {count}) "
        return loop(opening, name, lambda state: range(1, count + 1), body)

    def unroll(self, nesting, _jumps):
        count = self.random.randint(1, 3)
        return loop(f"unroll({count}) ", None, lambda state: range(count), self.body(nesting, ()))


@dataclass
class Script:
    statements: list
    maps: list

    @property
    def text(self):
        body = block_text([Statement([UNKNOWN_ZERO], None), *self.statements])
        return f"begin {body}\nbegin {{ exit(); }}\n"

    def expected(self):
        """The lines that it prints in order, and those of its maps, sorted."""
        state = State(variables={"$zero": zero_of(UINT64)})
        run_block(self.statements, state)
        lines = [map_.line(*entry) for map_ in self.maps for entry in state.entries(map_).items()]
        return state.printed, sorted([*lines, "@zero: 0"])

    def reduce(self, still_fails, statements=None):
        """Removes every statement that the failure does not need."""
        statements = self.statements if statements is None else statements
        for index in reversed(range(len(statements))):
            statement = statements.pop(index)
            is_needed = statement.declares and re.search(
                re.escape(statement.declares) + r"\b", self.text
            )
            if is_needed or not still_fails():
                statements.insert(index, statement)
                for part in statement.parts:
                    if isinstance(part, list):
                        self.reduce(still_fails, part)


def random_script(seed, suits_bpftrace=False):
    maker = Statements(seed, suits_bpftrace)
    statements = [maker.declaration() for _ in range(maker.random.choice([2, 6, 14, 30]))]
    statements += [maker.map_declaration() for _ in range(maker.random.randrange(5))]
    statements += [maker.statement(4) for _ in range(maker.random.randint(3, 16))]
    statements += [maker.printing(each) for each in maker.writable]
    return Script(statements, maker.maps)
