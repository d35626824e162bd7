"""Reads both tools' stacks, and judges them by one rule, without trusting either tool."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

# In a stripped program `_start` has no name, so the frame that it calls stands for it.
ROOT = re.compile(r"(_start|_dl_start_user|__libc_start_main\w*|(__GI_)?_*clone3?)($|[@+])")
KERNEL_ADDRESS = re.compile(r"ffff[0-9a-f]{12}")


@dataclass(frozen=True)
class Stack:
    user_frames: list[str]  # outermost first
    has_kernel_frames: bool
    is_marked_truncated: bool = False
    samples: int = 1


@dataclass
class Tally:
    whole: int = 0
    broken: int = 0
    kernel_only: int = 0
    shares: Counter[str] = field(default_factory=Counter)  # under each function of split.c

    @property
    def samples(self) -> int:
        return self.whole + self.broken + self.kernel_only


def read_folded(lines: Iterable[str]) -> Iterator[Stack]:
    for line in lines:
        stack, weight = line.rsplit(" ", 1)
        frames = stack.split(";")[1:]
        user = [name for name in frames if not name.endswith("_[k]") and name != "[truncated]"]
        has_kernel_frames = any(name.endswith("_[k]") for name in frames)
        yield Stack(user, has_kernel_frames, "[truncated]" in frames, int(weight))


def read_perf_script(lines: Iterable[str]) -> Iterator[Stack]:
    user: list[str] = []
    has_kernel_frames = in_sample = False
    for line in lines:
        if line.startswith("\t"):
            address, name = line.split(None, 2)[:2]
            if KERNEL_ADDRESS.fullmatch(address) and address != "f" * 16:
                has_kernel_frames = True
            else:
                user.append(name)
        elif line.strip():
            in_sample = True
        elif in_sample:
            yield Stack(user[::-1], has_kernel_frames)
            user, has_kernel_frames, in_sample = [], False, False


def tally(stacks: Iterable[Stack]) -> Tally:
    result = Tally()
    for stack in stacks:
        if stack.is_marked_truncated:
            result.broken += stack.samples
        elif stack.has_kernel_frames and not stack.user_frames:
            result.kernel_only += stack.samples
        elif any(ROOT.match(name) for name in stack.user_frames[:2]):
            result.whole += stack.samples
        else:
            result.broken += stack.samples
        for name in stack.user_frames:
            if name.startswith("share_"):
                result.shares[name[: len("share_60")]] += stack.samples
    return result
