/* A mutator for ELF files. They are full of offsets, so inserting or erasing a byte would spoil all
 * that follows it. */
#pragma once

#include "base/hash.h"

#include <elf.h>
#include <string.h>

enum {
    MUTATION_WINDOW = 64
};

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed)
{
    uint64_t choice = hash_combine(seed, size);

    if (size < MUTATION_WINDOW || memcmp(data, ELFMAG, SELFMAG) != 0 || choice % 32 == 0)
        return LLVMFuzzerMutate(data, size, limit);
    LLVMFuzzerMutate(data + choice / 32 % (size - MUTATION_WINDOW + 1), MUTATION_WINDOW,
                     MUTATION_WINDOW);
    return size;
}
