/* The types of a script's values, and how each is laid out in memory. Types never change once they
 * are made, and live in an arena. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "lang/config.h"

enum type_kind {
    TYPE_VOID,
    TYPE_BOOL,
    TYPE_INTEGER, /* enums too; floats read as unsigned integers */
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_STRING, /* ends at its first zero, or else at its size */
    TYPE_STRUCT, /* a C struct or union */
    TYPE_TUPLE,
    TYPE_RECORD,
    TYPE_BUFFER,      /* a uint32 length, then bytes; aligned to 1 */
    TYPE_INET,        /* a uint64 address family, then 16 bytes */
    TYPE_MAC_ADDRESS, /* 6 bytes */
    TYPE_KSYM,        /* a uint64 address */
    TYPE_USYM,        /* struct usym_value */
    TYPE_USERNAME,    /* a uint64 uid */
    TYPE_TIMESTAMP,   /* struct timestamp_value */
    TYPE_CGROUP_PATH, /* struct cgroup_path_value */
    TYPE_KSTACK,      /* a uint64: see compile/stack_id.h */
    TYPE_USTACK,

    /* Only a map's values. Each is a struct aggregate_value, or just its first word for count,
     * sum, hist and lhist. */
    TYPE_COUNT,
    TYPE_SUM,
    TYPE_MIN,
    TYPE_MAX,
    TYPE_AVG,
    TYPE_STATS,
    TYPE_HIST,
    TYPE_LHIST,
    TYPE_TSERIES, /* struct tseries_value */
};

struct usym_value {
    uint64_t address;
    uint64_t process; /* see compile/stack_id.h */
};

enum clock_kind {
    CLOCK_KIND_BOOT,
    CLOCK_KIND_MONOTONIC,
    CLOCK_KIND_TAI
};

struct timestamp_value {
    uint32_t format; /* an index into the plan's texts */
    uint32_t clock;  /* an `enum clock_kind` */
    uint64_t nanoseconds;
};

struct cgroup_path_value {
    uint64_t id;
    uint64_t filter; /* an index into the plan's texts */
};

struct aggregate_value {
    uint64_t value; /* the total, or the extreme */
    uint64_t count; /* 0 where a CPU has seen nothing */
};

struct tseries_value {
    uint64_t value;
    uint64_t count; /* or, with no aggregation, the time of the value */
    uint64_t epoch; /* boot time divided by the interval */
};

enum address_space {
    SPACE_ANY, /* told apart by the address itself */
    SPACE_KERNEL,
    SPACE_USER
};

struct field {
    const char *name; /* NULL in a tuple */
    const struct type *type;
    uint32_t offset;
    uint8_t bit_offset; /* from the low end of the byte at `offset`; under 8 */
    uint8_t bit_size;   /* 0 unless it is a bitfield */
};

/* The members of anonymous structs and unions appear as their parent's own. */
struct members {
    const struct field *fields;
    size_t count;
    /* A kernel struct leads to thousands, so each is read on first use: see `type_members`. */
    void (*complete)(struct members *members);
    void *origin;
    uint64_t origin_id;
};

struct enumerator {
    const char *name;
    uint64_t value; /* widened by its sign */
};

struct type {
    enum type_kind kind;
    uint32_t size;
    uint32_t alignment;
    bool is_signed;
    bool is_flexible; /* from a literal that is not negative, so it can take either sign */
    bool is_raw;     /* a string that may hold anything after its terminator, as a char array may */
    bool is_literal; /* a string that the script spelled out, so it may hold terminal controls */
    bool is_trusted; /* a pointer whose kernel type the verifier knows */
    enum address_space space;
    enum clock_kind clock; /* of an integer that is a time */
    const char *name;      /* "struct sock" or "enum state"; NULL if anonymous */
    /* Of a pointer or an array. A string has one if it is a kernel array of `u8`, and so may be an
     * address and not text. */
    const struct type *element;
    uint32_t length;         /* of an array; 0 if it is flexible */
    struct members *members; /* NULL for a struct that is only declared */
    const struct enumerator *enumerators;
    size_t enumerator_count;
    enum stack_mode stack_mode;
    uint32_t stack_limit;
};

/* Of a kind that has no parameters. Aggregations come unsigned. */
const struct type *type_simple(enum type_kind kind);
const struct type *type_integer(unsigned size, bool is_signed);
/* The smallest signed integer that holds the literal, or else uint64. */
const struct type *type_of_literal(uint64_t number, bool is_negative);
const struct type *type_pointer(struct arena *arena, const struct type *element);
const struct type *type_array(struct arena *arena, const struct type *element, uint32_t length);
const struct type *type_string(struct arena *arena, uint32_t size);
const struct type *type_buffer(struct arena *arena, uint32_t capacity);
/* A tuple, record or struct, whose fields are copied and given their natural offsets. */
const struct type *type_compound(struct arena *arena, enum type_kind kind,
                                 const struct field *fields, size_t count);
/* A copy, for the caller to change before anyone sees it. */
struct type *type_variant(struct arena *arena, const struct type *type);

/* Never NULL. */
const struct members *type_members(const struct type *type);
const struct field *type_find_field(const struct type *type, const char *name);

static inline bool type_is_aggregation(const struct type *type)
{
    return type->kind >= TYPE_COUNT;
}

/* Whether two types have the same layout and meaning. */
bool type_equal(const struct type *a, const struct type *b);
/* The narrowest type that holds the values of both, or NULL. It is `a` itself if that does. */
const struct type *type_join(struct arena *arena, const struct type *a, const struct type *b);

/* As scripts spell it. */
void type_append_name(struct buffer *out, const struct type *type);
const char *type_name(struct arena *arena, const struct type *type);
const char *type_kind_name(enum type_kind kind);
