"""Reads and alters compiled workloads, with binutils and by the ELF specification."""

import struct
import subprocess

NOTE_HEADER_SIZE = 16


def tool(*arguments, **keywords):
    return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, **keywords).stdout


def symbol_addresses(program):
    lines = tool("nm", "--defined-only", program, text=True).splitlines()
    return {name: int(address, 16) for address, _, name in map(str.split, lines)}


def regions(image):
    """The slice of a 64-bit little-endian ELF image that each section, or their table, fills."""
    (table,) = struct.unpack_from("<Q", image, 0x28)
    entry_size, count, names_index = struct.unpack_from("<HHH", image, 0x3A)
    headers = [struct.unpack_from("<I20xQQ", image, table + i * entry_size) for i in range(count)]
    names = headers[names_index][1]
    found = {
        "section table": slice(table, table + count * entry_size),
        "section table's offset": slice(0x28, 0x30),
        "section table's size": slice(0x3A, 0x40),
    }
    for name, offset, size in headers:
        end = image.index(0, names + name)
        found[image[names + name : end].decode()] = slice(offset, offset + size)
    return found


def build_id(program):
    image = program.read_bytes()
    return image[regions(image)[".note.gnu.build-id"]][NOTE_HEADER_SIZE:].hex()


def as_another_build(image, serial):
    """A copy of `image` with a build id of its own."""
    copy = bytearray(image)
    end = regions(image)[".note.gnu.build-id"].stop
    struct.pack_into("<Q", copy, end - 8, serial)
    return copy


def write_program(path, image):
    path.write_bytes(image)
    path.chmod(0o755)
    return path


def split_debug_file(program, debug_file, link=True):
    """Moves all of a program's symbols and DWARF into `debug_file`."""
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    tool("objcopy", "--only-keep-debug", program, debug_file)
    debug_file.chmod(0o644)
    tool("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug_file}"] * link), program)
    return debug_file
