/* GNU ld, lld and mold each arrange the same few instructions:
 *
 *   [endbr64] [mov $index, %r11d] [bnd] jmp *slot(%rip) [push $index; jmp first]
 *   endbr64; push $index; [bnd] jmp first */
#include "arch/plt_stub.h"

#include "base/reader.h"

#include <elf.h>

static bool accept(struct reader *reader, const char *opcode)
{
    size_t size = strlen(opcode);

    return reader_left(reader) >= size && memcmp(reader->at, opcode, size) == 0 &&
           reader_bytes(reader, size);
}

bool plt_stub_decode(uint16_t machine, const uint8_t code[PLT_STUB_LIMIT], uint64_t address,
                     struct plt_stub *stub)
{
    struct reader reader = reader_of(code, PLT_STUB_LIMIT, false);
    bool has_landing_pad = accept(&reader, "\xf3\x0f\x1e\xfa");

    *stub = (struct plt_stub){.size = PLT_STUB_LIMIT};
    if (machine != EM_X86_64)
        return false;
    if (has_landing_pad && accept(&reader, "\x68")) {
        stub->relocation_index = reader_u32(&reader);
        return true;
    }
    if (accept(&reader, "\x41\xbb"))
        reader_u32(&reader);
    accept(&reader, "\xf2");
    if (!accept(&reader, "\xff\x25"))
        return false;

    int64_t displacement = (int32_t)reader_u32(&reader);

    stub->has_slot = true;
    stub->slot = address + reader_position(&reader) + (uint64_t)displacement;
    if (reader_position(&reader) <= PLT_STUB_ALIGNMENT && !accept(&reader, "\x68"))
        stub->size = PLT_STUB_ALIGNMENT;
    return !reader.failed;
}

enum slot_kind plt_slot_kind(uint32_t relocation_type)
{
    if (relocation_type == R_X86_64_JUMP_SLOT || relocation_type == R_X86_64_GLOB_DAT)
        return SLOT_SYMBOL;
    return relocation_type == R_X86_64_IRELATIVE ? SLOT_INDIRECT : SLOT_OTHER;
}
