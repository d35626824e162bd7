/* The compiled unwind rules of all objects, in one block of memory that BPF programs read in place.
 *
 * Code is compiled 16 KB at a time, when a stack first passes through it, so a huge program costs
 * only what it runs. The tables only grow, until they are full and start again from empty. */
#pragma once

#include "unwind/state.h"

enum {
    BLOCK_BITS = 14,
    SLOT_BITS = 15,
    SLOT_COUNT = 1 << SLOT_BITS,
    PROBE_LIMIT = 8,
    RULE_LIMIT = 8192,
    RECENT_COUNT = 4096,
    RULE_MISSING = -1,
    /* The first rules are fixed. */
    RULE_ID_NO_INFO = 0,
    RULE_ID_GENERATED = 1,
};

/* The rule from `offset` in a block up to the next row. A block's first row is at 0. */
struct unwind_row {
    __u16 offset;
    __u16 rule;
};

/* A block's rows; or, for one address that tables do not cover, the rule inferred from its code. */
struct unwind_slot {
    __u64 key; /* 0 when free; written last */
    __u32 first_row_or_rule;
    __u32 row_count;
};

struct unwind_tables {
    __u64 epoch; /* odd while the tables are being emptied */
    /* Recent answers, each a hash of the question with the rule's id in its low bits. A sample runs
     * with cold caches, and this takes one line of memory where a search takes about eight. */
    __u64 recent[RECENT_COUNT];
    struct unwind_rule rules[RULE_LIMIT];
    struct unwind_slot slots[SLOT_COUNT];
    struct unwind_row rows[]; /* a power of two of them */
};

/* Object numbers have 24 bits and are never 0. Offsets are file offsets. */
SHARED_INLINE __u64 unwind_block_key(__u32 object, __u64 offset)
{
    return (__u64)object << 40 | (offset >> BLOCK_BITS & ((1ULL << 38) - 1));
}

SHARED_INLINE __u64 unwind_address_key(__u32 object, __u64 offset, __u32 follows_instruction)
{
    return (__u64)object << 40 | (2ULL | follows_instruction) << 38 | (offset & ((1ULL << 38) - 1));
}

SHARED_INLINE __u32 unwind_slot_index(__u64 key, __u32 probe)
{
    return ((__u32)((key ^ key >> 29) * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS)) + probe) &
           (SLOT_COUNT - 1);
}

/* Mixing in the epoch drops every recent answer when the tables start again. */
SHARED_INLINE __u64 unwind_recent_hash(__u64 address_key, __u64 epoch)
{
    __u64 hash = (address_key + epoch * 0xd6e8feb86659fd93) * 0x9e3779b97f4a7c15;

    return hash ^ hash >> 40;
}

/* Returns a rule's id, or RULE_MISSING. */
SHARED_INLINE int unwind_recall(const struct unwind_tables *tables, __u64 hash)
{
    __u64 entry = *(const volatile __u64 *)&tables->recent[hash % RECENT_COUNT];

    return (entry ^ hash) < RULE_LIMIT ? (int)(entry % RULE_LIMIT) : RULE_MISSING;
}

SHARED_INLINE void unwind_remember(struct unwind_tables *tables, __u64 hash, __u32 rule)
{
    *(volatile __u64 *)&tables->recent[hash % RECENT_COUNT] =
        hash - hash % RULE_LIMIT + rule % RULE_LIMIT;
}

/* Hides how a number was computed, so that the compiler neither drops a mask that the verifier
 * needs nor turns arithmetic into a branch that it would have to follow both ways. */
#define OPAQUE(number) __asm__ volatile("" : "+r"(number))

/* A comparison with no branch, for numbers below 2^63. */
SHARED_INLINE __u64 all_ones_if_at_most(__u64 number, __u64 bound)
{
    __s64 sign = (__s64)(number - bound - 1);

    OPAQUE(sign);
    sign >>= 63;
    OPAQUE(sign);
    return (__u64)sign;
}

/* Returns the slot's index, or RULE_MISSING. */
SHARED_INLINE int unwind_find_slot(const struct unwind_tables *tables, __u64 key)
{
    for (__u32 probe = 0; probe < PROBE_LIMIT; probe++) {
        __u32 index = unwind_slot_index(key, probe);

        if (*(const volatile __u64 *)&tables->slots[index].key == key)
            return (int)index;
    }
    return RULE_MISSING;
}

/* Returns the id of the rule for `offset`, which is in the slot's block. */
SHARED_INLINE int unwind_search_block(const struct unwind_tables *tables, __u32 row_mask,
                                      __u32 slot_index, __u64 offset)
{
    const struct unwind_slot *slot = &tables->slots[slot_index & (SLOT_COUNT - 1)];
    __u64 wanted = offset & ((1 << BLOCK_BITS) - 1);
    __u64 first = slot->first_row_or_rule;
    __u64 count = slot->row_count;

    for (int i = 0; i < BLOCK_BITS && count > 1; i++) {
        __u64 half = count / 2;

        first += half & all_ones_if_at_most(tables->rows[(first + half) & row_mask].offset, wanted);
        count -= half;
    }
    return tables->rows[first & row_mask].rule;
}
