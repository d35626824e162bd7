"""scenes.py [SCENE]...   Runs on every CPython from 3.8, once a line of input or its end has come.

Each call of `mark` makes a rare system call, and prints the stack as Python itself sees it.
"""

import json
import os
import signal
import sys
import threading
import time

SCENES = {}


def scene(function):
    SCENES[function.__name__] = function
    return function


def tell(frame):
    stack = []
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        stack.insert(0, [name, code.co_filename, frame.f_lineno])
        frame = frame.f_back
    os.write(1, json.dumps(stack).encode() + b"\n")
    return 0


def mark(*_):
    return os.sched_get_priority_min(tell(sys._getframe()))


def burn(milliseconds):
    end = time.thread_time() + milliseconds / 1000
    while time.thread_time() < end:
        for i in range(3000):
            i * i % 7 * i % 5 * i % 3  # the hot line


class Shape:
    def __init__(self, is_marked):
        if is_marked:
            mark()

    @property
    def area(self):
        return [(lambda: mark())() for _ in range(1)]  # noqa: PLW0108

    def __enter__(self):
        mark()

    def __exit__(self, *_):
        mark()
        return True


@scene
def objects():
    # Often enough for the interpreter to specialise the call.
    for i in range(200):
        shape = Shape(i in (0, 199))
    with shape:
        raise ValueError(
            shape.area,
            mark(),
        )
    signal.signal(signal.SIGUSR1, mark)
    signal.raise_signal(signal.SIGUSR1)


def inner_generator():
    try:
        yield mark()
        yield mark()
    except KeyError:
        yield mark()


def outer_generator():
    yield from inner_generator()


@scene
def generators():
    for _ in range(10):
        for _ in outer_generator():
            pass
    sum(outer_generator())
    thrown = outer_generator()
    next(thrown)
    thrown.throw(KeyError())


@scene
def coroutines():
    import asyncio

    async def fetch():
        await asyncio.sleep(0.001)
        mark()

    async def handle():
        await fetch()

    async def serve():
        await asyncio.gather(handle(), handle())

    asyncio.run(serve())


def descend(depth):
    return descend(depth - 1) if depth else mark()


@scene
def recursion():
    descend(100)


@scene
def threads():
    together = threading.Barrier(8)

    def work(depth):
        together.wait()
        descend(depth)
        together.wait()

    workers = [threading.Thread(target=work, args=[i]) for i in range(8)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


@scene
def forks():
    import multiprocessing

    if not os.fork():
        os._exit(mark())
    os.wait()
    child = multiprocessing.get_context("fork").Process(target=descend, args=[2])
    child.start()
    child.join()


@scene
def made_code():
    """Names of every width, and code objects that get each other's addresses."""
    for name in ["größe", "計算", "𠮷", *(f"made{i}" for i in range(10))]:
        text = "\n" * 300 + f"def {name}():\n" + "    x = 1\n" * 300 + f"    mark()\n{name}()"
        exec(compile(text, f"/{name}.py", "exec"), {"mark": mark})


def called_back():
    sorted([1], key=mark)


@scene
def extension():
    import bridge

    bridge.call(lambda: bridge.call(called_back))


def three_quarters(milliseconds):
    burn(milliseconds * 0.75)


def one_quarter(milliseconds):
    burn(milliseconds * 0.25)


def busy():
    total = float(os.environ["BURN_MS"])
    for _ in range(int(total / 20)):
        three_quarters(20)
        one_quarter(20)


def abyss():
    sys.setrecursionlimit(10000)
    descend(3000)


def crowd():
    """Enough functions for some to share a place in the kernel's table, and then a new one."""
    names = [f"member{i}" for i in range(400)]
    text = "".join(f"def {name}(): os.sched_get_priority_min(0)\n" for name in [*names, "newcomer"])
    made = {"os": os}
    exec(compile(text, "/long" * 40, "exec"), made)
    for called in (names, names * 40, ["newcomer"]):
        time.sleep(2)
        for name in called:
            made[name]()


def hang(lock):
    lock.acquire()


def hung():
    lock = threading.Lock()
    lock.acquire()
    threading.Thread(target=hang, args=[lock], daemon=True).start()
    os.write(2, b"hanging\n")
    time.sleep(600)


os.write(2, b"ready\n")
sys.stdin.readline()
for chosen in sys.argv[1:] or SCENES:
    globals()[chosen]()
