/* The stubs that linkers write for calls into other objects, on any machine: a file is often named
 * on another than it ran on. `machine` is an ELF EM_ value. */
#pragma once

#include "arch/code.h"

enum {
    PLT_STUB_LIMIT = 24, /* the longest, in bytes */
};

/* A stub either jumps through a slot, or hands the dynamic linker a relocation's index. */
struct plt_stub {
    size_t size;
    bool has_slot;
    uint64_t slot;
    uint32_t relocation_index;
};

enum slot_kind {
    SLOT_OTHER,
    SLOT_SYMBOL,   /* filled with the address of the relocation's symbol */
    SLOT_INDIRECT, /* filled by calling the resolver at the relocation's addend */
};

/* Decodes the stub that starts the code, if there is one. */
bool plt_stub_decode(uint16_t machine, const struct code *code, struct plt_stub *stub);
unsigned plt_stub_alignment(uint16_t machine);
enum slot_kind plt_slot_kind(uint16_t machine, uint32_t relocation_type);
