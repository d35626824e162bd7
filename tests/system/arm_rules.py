"""The unwind rule at each instruction of Arm code, as binutils reads the compiler's tables."""

import bisect
import re
from dataclasses import dataclass

INSTRUCTION = re.compile(r" *([0-9a-f]+):\t([0-9a-f ]+?) *\t(\S+)\t?(.*)")
CALL = re.compile(r"(bl|blx|blr)(eq|ne|cs|cc|mi|pl|hi|ls|ge|lt|gt|le)?")


@dataclass(frozen=True)
class Place:
    question: str  # as tests/cross/rule_check.c reads it
    rule: str  # as that prints it
    text: str

    def accepts(self, answer):
        return answer == self.rule

    def is_contradicted_by(self, answer):
        """A frame can be described from either of two registers, and the return address may be both
        in its register and on the stack. Neither makes an answer wrong."""
        if answer in ("none", self.rule):
            return False
        if answer == "root":
            return True
        base, offset, slot = answer.split()
        true_base, true_offset, true_slot = self.rule.split()
        may_be_both = "u" in (slot, true_slot) and offset != "0"
        return base == true_base and (offset != true_offset or not may_be_both)


def table_rows(target, program):
    """Sorted (start, end of its function, rule)."""
    rows, end, columns = [], None, []
    sp = "31" if target.name.startswith("aarch64") else "13"
    for line in target.tool("readelf", "-wNF", program).splitlines():
        words = line.split()
        if " CIE" in line:
            end = None
        elif found := re.search(r"FDE .*pc=(\w+)\.\.(\w+)", line):
            start, end = int(found[1], 16), int(found[2], 16)
            rows.append((start, len(rows), end, f"{sp} 0 u"))
        elif words[:1] == ["LOC"]:
            columns = words
        elif end and len(words) == len(columns) and "+" in words[1]:
            base, offset = words[1].replace("sp", sp).lstrip("rx").split("+")
            slot = dict(zip(columns, words, strict=True)).get("ra", "u")
            rows.append((int(words[0], 16), len(rows), end, f"{base} {offset} {slot}"))
    return [(start, end, rule) for start, _, end, rule in sorted(rows)]


def places(target, program):
    """Every instruction that the tables cover, and every return address, but for padding."""
    rows = table_rows(target, program)
    starts = [row[0] for row in rows]
    function = ""
    for line in target.tool("objdump", "-d", program).splitlines():
        if line.endswith(">:"):
            function = line.split()[1]
        found = INSTRUCTION.match(line)
        if not found or found[3].startswith((".", "nop")):
            continue
        address = int(found[1], 16)
        start, end, rule = rows[bisect.bisect_right(starts, address) - 1]
        if not start <= address < end:
            continue
        text = f"{function} {found[1]} {found[3]} {found[4]}"
        yield Place(f"{address:x}", rule, text)
        if CALL.fullmatch(found[3]):
            halves = found[2].split()
            is_thumb = len(halves[0]) == 4
            after = address + len("".join(halves)) // 2 + is_thumb
            yield Place(f"{after:x}r", rule, text)
