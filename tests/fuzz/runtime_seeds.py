"""Small seeds for the fuzzers go_table and jitdump."""

import struct

CODE = 0x7F0000001000
# Offsets in the Go program, which is loaded at address 0.
NOTE, TEXT, HEADER, NAMES, UNITS, FILES, VALUES, CALLS, FUNCTIONS, MODULE = range(0xC0, 0x340, 0x40)
RECORD = MODULE + 48 * 8


def go_program(magic):
    """One function that changes stacks, with one inlined call."""
    is_1_20 = magic & 1
    size = RECORD + 0x80
    code = bytes.fromhex("55 4889e5 4889dc 48897c2408 5d c3")
    slices = [word for at in (NAMES, UNITS, FILES, VALUES, FUNCTIONS) for word in (at, 1, 1)]
    module = [HEADER, *slices, FUNCTIONS, 2, 2, 0, TEXT, TEXT + len(code), TEXT]
    module += [0] * 15 + [CALLS] * 3
    record = struct.pack("<9I", 0, 1, 0, 0, 1, 9, 12, 3, 0) + bytes(4 * is_1_20) + b"\0\2\0\4"
    parts = {
        0: b"\x7fELF\2\1\1" + bytes(9),
        16: struct.pack("<2HI3QI6H", 2, 62, 1, TEXT, 64, 0, 0, 64, 56, 2, 0, 0, 0),
        64: struct.pack("<2I6Q", 1, 7, 0, 0, 0, size, size, 4096),
        120: struct.pack("<2I6Q", 4, 4, NOTE, NOTE, NOTE, 16, 16, 4),
        NOTE: struct.pack("<3I4s", 4, 0, 4, b"Go"),
        TEXT: code,
        HEADER: struct.pack("<I4B3Q", magic, 0, 0, 1, 8, 1, 1, TEXT),
        NAMES: b"\0runtime.asmcgocall\0inner\0runtime.morestack\0",
        FILES: b"main.go\0",
        # From 1: frame sizes, files, lines, and which call is inlined.
        VALUES: bytes([0, 2, 1, 16, 12, 15, 1, 0, 0, 2, 14, 0, 20, 4, 2, 10, 0, 0, 4, 2, 10, 0]),
        CALLS: struct.pack("<4I", 0, 20, 0, 0) if is_1_20 else struct.pack("<5I", 0, 0, 0, 20, 0),
        FUNCTIONS: struct.pack("<3I", 0, RECORD - FUNCTIONS, len(code)),
        MODULE: struct.pack(f"<{len(module)}Q", *module),
        RECORD: record + struct.pack("<7I", 0, 0, 17, 0, 0, 0, 0),
    }
    image = bytearray(size)
    for offset, part in parts.items():
        image[offset : offset + len(part)] = part
    return image


def jitdump(order, padding, label):
    """Code with lines, which then moves."""

    def record(kind, layout, *fields, text=b""):
        body = struct.pack(order + layout, *fields) + text
        return struct.pack(order + "2IQ", kind, 16 + len(body), 100 + kind) + body

    start = CODE + (0x40 if padding else 0)
    return b"".join(
        [
            struct.pack(order + "6I2Q", 0x4A695444, 1, 40, 62, padding, 7, 1, 0),
            record(2, "3Q2I", CODE, 1, start, 12, 0, text=b"/srv/application/app.js\0"),
            record(0, "2I4Q", 7, 7, CODE, CODE, 4, 1, text=label + b"\0code"),
            record(1, "2I5Q", 7, 7, CODE + 64, CODE, CODE + 64, 4, 1),
        ]
    )


def go_programs():
    return [go_program(0xFFFFFFF0), go_program(0xFFFFFFF1)]


def jitdumps():
    return [
        jitdump("<", 0xDEADBEEF, b"JS:*render /srv/application/app.js:3:9"),
        jitdump(">", 0, b"Lshop/Cart;total(I)J"),
        jitdump("<", 0, b"long shop.Cart.total(int)"),
    ]
