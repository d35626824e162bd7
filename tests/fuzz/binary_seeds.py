"""Small ELF files, machine code and BTF, which clang and lld make from our own sources."""

import lzma
import struct
import subprocess
import tempfile
import zlib
from pathlib import Path

import runtime_seeds

TESTS = Path(__file__).resolve().parents[1]
FRAMES = "fuzz/programs/frames.c"
NAMES = "unit/fixtures/names_other.c"
X86_64 = "--target=x86_64-linux-gnu"
A64 = "--target=aarch64-linux-gnu"
A32 = "--target=armv7-linux-gnueabihf -funwind-tables"
THUMB = f"{A32} -mthumb"
BIG_ENDIAN = "--target=aarch64_be-linux-gnu"
# With no padding between segments, and nothing that names the compiler.
LIBRARY = "-shared -fPIC -nostdlib -fno-ident -fuse-ld=lld -Wl,-z,max-page-size=16,--build-id"
SPARE = b".note.gnu.build-id"
SHF_COMPRESSED = 0x800


def run(command, source, packs_split=False):
    """What it wrote, joined: the output, and any split DWARF."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tests").symlink_to(TESTS)
        options = ["-O1", f"-fdebug-prefix-map={folder}=.", f"tests/{source}", "-o", "a"]
        subprocess.run([*command.split(), *options], cwd=folder, check=True)
        if packs_split:
            subprocess.run(["llvm-dwp", "-e", "a", "-o", "a.dwp"], cwd=folder, check=True)
            next(Path(folder).glob("*.dwo")).unlink()
        return b"".join(path.read_bytes() for path in sorted(Path(folder).glob("[!t]*")))


def library(options, source=FRAMES):
    return run(f"clang {LIBRARY} {options}", source)


def section(image, name):
    """The place of its header and its content, in a little-endian ELF file."""
    word, table_at, counts_at = ("Q", 40, 58) if image[4] == 2 else ("I", 32, 46)
    (table,) = struct.unpack_from(f"<{word}", image, table_at)
    size, count, names = struct.unpack_from("<3H", image, counts_at)
    headers = [struct.unpack_from(f"<2I4{word}", image, table + i * size) for i in range(count)]
    for i, (name_at, _, _, _, offset, length) in enumerate(headers):
        if image.startswith(name + b"\0", headers[names][4] + name_at):
            return table + i * size, image[offset : offset + length]
    raise KeyError(name)


def with_section(image, old_name, name, content, flags=0):
    """Puts other content in place of a 64-bit file's section. The new name is no longer."""
    header, _ = section(image, old_name)
    changed = bytearray(image.replace(old_name, name.ljust(len(old_name), b"\0")))
    struct.pack_into("<I4Q", changed, header + 4, 1, flags, 0, len(image), len(content))
    return changed + content


def packed_with_zstd(content):
    """A compression header, and a frame of one block that is stored as it is."""
    frame = struct.pack("<I2B", 0xFD2FB528, 0x20, len(content))
    block = (len(content) << 3 | 1).to_bytes(3, "little")
    return struct.pack("<2I2Q", 2, 0, len(content), 1) + frame + block + content


def packed_with_zlib(piece, count):
    """With a block for each piece, so that a reader can start again in the middle."""
    packer = zlib.compressobj()
    blocks = [packer.compress(piece) + packer.flush(zlib.Z_BLOCK) for _ in range(count)]
    return struct.pack("<2I2Q", 1, 0, len(piece) * count, 1) + b"".join(blocks) + packer.flush()


def elf():
    plain = library(X86_64)
    stripped = library(f"{X86_64} -s")
    without_sections = bytearray(stripped)
    struct.pack_into("<Q", without_sections, 40, 0)
    struct.pack_into("<2H", without_sections, 60, 0, 0)
    symbols = lzma.compress(plain, check=lzma.CHECK_NONE, preset=0)
    packed = [packed_with_zstd(b"a\0" * 9), packed_with_zlib(b"a\0" * 70000, 4)]
    return [
        plain,
        without_sections,
        with_section(stripped, SPARE, b".gnu_debugdata", symbols),
        *(with_section(stripped, SPARE, b".debug_str", part, SHF_COMPRESSED) for part in packed),
        library(f"{X86_64} -g -Wl,--compress-debug-sections=zlib"),
        *map(library, [A64, THUMB, BIG_ENDIAN, "--target=i386-linux-gnu"]),
    ]


def dwarf():
    ways = ["-gdwarf-2", "-gdwarf-5 -ffunction-sections", "-gdwarf-4 -gdwarf64 -gdwarf-aranges"]
    ways += ["-gdwarf-4 -gsplit-dwarf -ffunction-sections", "-gdwarf-5 -gsplit-dwarf -x c++"]
    return [
        *(library(f"{X86_64} {way}", NAMES) for way in ways),
        run(f"clang {LIBRARY} {X86_64} -gdwarf-5 -gsplit-dwarf", NAMES, packs_split=True),
        run(f"gcc {LIBRARY} -g -O2", NAMES),
        library(f"{BIG_ENDIAN} -gdwarf-4", "unit/fixtures/types_sample.c"),
        library(f"{X86_64} -gdwarf-5", "unit/fixtures/types_sample.c"),
        library(f"{X86_64} -gdwarf-5", "unit/fixtures/types_calls.cc"),
    ]


def unwind():
    builds = {b"x": X86_64, b"A": A64, b"a": A32, b"t": THUMB}
    for letter, options in builds.items():
        image = library(f"{options} -s")
        yield image
        yield letter + section(image, b".text")[1]
        yield b"p" + section(image, b".plt")[1][32:]
    yield library(f"{X86_64} -g1 -fno-asynchronous-unwind-tables -fno-unwind-tables")
    yield run(f"gcc {LIBRARY} -fuse-ld=bfd -Wl,-z,noseparate-code,-z,norelro -s", FRAMES)
    yield b"e\x97\x80\x08\xb1\x08\xb2\x81\x01\xc9\x81\xa9\xb0"
    yield from runtime_seeds.go_programs()


def btf():
    return section(run("clang --target=bpfel -g -c", "fuzz/programs/kernel.bpf.c"), b".BTF")[1]
