/* The stubs that linkers write for calls into other objects. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PLT_STUB_ALIGNMENT = 8,
    PLT_STUB_LIMIT = 16, /* the longest, in bytes */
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

/* Decodes the stub that starts at `address`, if there is one. `machine` is an ELF EM_ value. */
bool plt_stub_decode(uint16_t machine, const uint8_t code[PLT_STUB_LIMIT], uint64_t address,
                     struct plt_stub *stub);
enum slot_kind plt_slot_kind(uint32_t relocation_type);
