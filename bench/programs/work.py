"""Keeps an interpreter busy with ordinary library work, until it is killed."""

import json
import random
import re


def one_round(source: random.Random) -> int:
    rows = [{"id": n, "name": f"user{source.randrange(500)}"} for n in range(2000)]
    text = json.dumps(rows)
    names = sorted(row["name"] for row in json.loads(text))
    return len(set(names)) + sum(int(number) for number in re.findall(r"user(\d+)", text))


generator = random.Random(1)
while True:
    one_round(generator)
