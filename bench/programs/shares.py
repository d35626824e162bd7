"""Spends unequal shares of its time in Python code and in the libraries that it calls."""

import json
import re
import zlib
from collections.abc import Iterator

ROWS = [{"id": n, "name": f"user{n * 7919 % 500}"} for n in range(500)]
TEXT = json.dumps(ROWS)


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def squares(count: int) -> Iterator[int]:
    for n in range(count):
        yield n * n


def recurse() -> int:
    return fibonacci(20)


def generate() -> int:
    return sum(square % 7 for square in squares(5000))


def serialise() -> int:
    return len(json.loads(json.dumps(ROWS)))


def compress() -> int:
    return len(zlib.compress(TEXT.encode()))


def search() -> int:
    return len(sorted(re.findall(r"user(\d+)", TEXT), key=lambda digits: -int(digits)))


while True:
    for work in (recurse, generate, serialise, compress, search):
        work()
