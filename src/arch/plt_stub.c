#include "arch/plt_stub.h"

#include "arch/instruction.h"
#include "base/memory.h"
#include "base/reader.h"

#include <elf.h>

#ifndef R_AARCH64_IRELATIVE /* musl has none */
#define R_AARCH64_IRELATIVE 1032
#endif

enum {
    X86_64_ALIGNMENT = 8,
    X86_64_SIZE = 16
};

static bool accept(struct reader *reader, const char *opcode)
{
    size_t size = strlen(opcode);

    return reader_left(reader) >= size && memcmp(reader->at, opcode, size) == 0 &&
           reader_bytes(reader, size);
}

/* GNU ld, lld and mold each arrange the same few instructions:
 *
 *   [endbr64] [mov $index, %r11d] [bnd] jmp *slot(%rip) [push $index; jmp first]
 *   endbr64; push $index; [bnd] jmp first */
static bool decode_x86_64(const struct code *code, struct plt_stub *stub)
{
    struct reader reader = reader_of(code->bytes, code->size, false);
    bool has_landing_pad = accept(&reader, "\xf3\x0f\x1e\xfa");

    *stub = (struct plt_stub){.size = X86_64_SIZE};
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
    stub->slot = code->address + reader_position(&reader) + (uint64_t)displacement;
    if (reader_position(&reader) <= X86_64_ALIGNMENT && !accept(&reader, "\x68"))
        stub->size = X86_64_ALIGNMENT;
    return !reader.failed;
}

/* Takes the next instruction if it has `bits` under `mask`. Otherwise returns 0. */
static uint32_t accept_word(struct reader *reader, uint32_t mask, uint32_t bits)
{
    struct reader ahead = *reader;
    uint32_t word = reader_u32(&ahead);

    if ((word & mask) != bits)
        return 0;
    *reader = ahead;
    return word;
}

/* [bti c] adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; [autia1716] br x17 [nop] */
static bool decode_aarch64(const struct code *code, struct plt_stub *stub)
{
    struct reader reader = reader_of(code->bytes, code->size, false);

    accept_word(&reader, UINT32_MAX, 0xd503245f);

    uint64_t page = (code->address + reader_position(&reader)) & ~UINT64_C(0xfff);
    uint32_t adrp = accept_word(&reader, 0x9f00001f, 0x90000010);
    uint32_t load = accept_word(&reader, 0xffc003ff, 0xf9400211);
    int64_t pages = sign_extended(bits_of(adrp, 23, 5) << 2 | bits_of(adrp, 30, 29), 21);

    accept_word(&reader, 0xffc003ff, 0x91000210);
    accept_word(&reader, UINT32_MAX, 0xd503219f);
    if (!adrp || !load || !accept_word(&reader, UINT32_MAX, 0xd61f0220))
        return false;
    *stub = (struct plt_stub){
        .size = reader_position(&reader),
        .has_slot = true,
        .slot = page + (uint64_t)(pages * 4096) + (uint64_t)bits_of(load, 21, 10) * 8,
    };
    return true;
}

/* The long form of lld and mold: ldr ip, [pc, 4]; add ip, ip, pc; ldr pc, [ip]; .word distance */
static bool decode_long_arm(const struct code *code, struct plt_stub *stub)
{
    struct reader reader = reader_of(code->bytes, code->size, false);

    if (!accept_word(&reader, UINT32_MAX, 0xe59fc004) ||
        !accept_word(&reader, UINT32_MAX, 0xe08cc00f) ||
        !accept_word(&reader, UINT32_MAX, 0xe59cf000))
        return false;
    reader.big_endian = code->has_big_endian_data;
    *stub = (struct plt_stub){
        .size = 16, .has_slot = true, .slot = (uint32_t)(code->address + 12 + reader_u32(&reader))};
    return !reader.failed;
}

/* [bx pc; nop] add ip, pc, high; add ip, ip, middle; [add ip, ip, low] ldr pc, [ip, lowest]! */
static bool decode_arm(const struct code *code, struct plt_stub *stub)
{
    struct reader reader = reader_of(code->bytes, code->size, false);

    accept_word(&reader, 0xffff, 0x4778);

    uint32_t slot = (uint32_t)(code->address + reader_position(&reader)) + 8;
    uint32_t word = accept_word(&reader, 0xfffff000, 0xe28fc000);

    if (!word)
        return decode_long_arm(code, stub);
    for (; word; word = accept_word(&reader, 0xfffff000, 0xe28cc000))
        slot += rotated_right(word & 0xff, 2 * bits_of(word, 11, 8));
    word = accept_word(&reader, 0xfffff000, 0xe5bcf000);
    *stub = (struct plt_stub){
        .size = reader_position(&reader), .has_slot = true, .slot = slot + (word & 0xfff)};
    return word != 0;
}

struct plt_machine {
    uint16_t machine;
    unsigned alignment;
    bool (*decode)(const struct code *code, struct plt_stub *stub);
    uint32_t jump_slot;
    uint32_t data_slot;
    uint32_t indirect_slot;
};

static const struct plt_machine *find_machine(uint16_t machine)
{
    static const struct plt_machine MACHINES[] = {
        {EM_X86_64, X86_64_ALIGNMENT, decode_x86_64, R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT,
         R_X86_64_IRELATIVE},
        {EM_AARCH64, 4, decode_aarch64, R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT,
         R_AARCH64_IRELATIVE},
        {EM_ARM, 4, decode_arm, R_ARM_JUMP_SLOT, R_ARM_GLOB_DAT, R_ARM_IRELATIVE},
    };

    for (size_t i = 0; i < COUNT_OF(MACHINES); i++)
        if (MACHINES[i].machine == machine)
            return &MACHINES[i];
    return NULL;
}

bool plt_stub_decode(uint16_t machine, const struct code *code, struct plt_stub *stub)
{
    const struct plt_machine *found = find_machine(machine);

    return found && found->decode(code, stub);
}

unsigned plt_stub_alignment(uint16_t machine)
{
    const struct plt_machine *found = find_machine(machine);

    return found ? found->alignment : PLT_STUB_LIMIT;
}

enum slot_kind plt_slot_kind(uint16_t machine, uint32_t relocation_type)
{
    const struct plt_machine *found = find_machine(machine);

    if (found && (relocation_type == found->jump_slot || relocation_type == found->data_slot))
        return SLOT_SYMBOL;
    return found && relocation_type == found->indirect_slot ? SLOT_INDIRECT : SLOT_OTHER;
}
