/* The model of a profile: samples, and interned tables of all that they refer to.
 *
 * Ids are indexes into the tables, which only grow. Row 0 of every table but `events` means
 * "none". Fields called `name`, `path` and the like are ids in `strings`. A frame is raw (an
 * object and an offset); its names are a layer over it that may come later, or be improved. */
#pragma once

#include "base/intern.h"
#include "profile/cut_reason.h"

#include <stdbool.h>

/* The numbers of these enums are stored in recordings: only append. */
enum frame_kind {
    FRAME_UNKNOWN, /* outside any object */
    FRAME_NATIVE,  /* `address` is a file offset */
    FRAME_KERNEL,
    FRAME_JIT,
    FRAME_INTERPRETED,
    FRAME_CUT, /* stands in for the missing outer frames; `address` is an `enum cut_reason` */
    FRAME_KIND_COUNT,
};

/* Why an object's frames may lack names, beyond its having been stripped. */
enum object_problem {
    OBJECT_FINE,
    OBJECT_UNREADABLE,      /* gone, closed to us, damaged, or rewritten before it was read */
    OBJECT_HIDDEN,          /* the kernel withholds its symbols' addresses */
    OBJECT_NO_MAP,          /* generated code with no usable perf map */
    OBJECT_NAMED_ELSEWHERE, /* by the tool that wrote the file which was imported */
    OBJECT_NOT_FOUND,       /* on import, in the build that was recorded */
};

struct object {
    uint32_t path;     /* as the process saw it; "[kernel]", "[vdso]" and "[jit]" have no file */
    uint32_t identity; /* see `elf_file_identity`; may be empty */
    uint32_t problem;  /* an `enum object_problem`; not part of the key */
};

struct function {
    uint32_t name; /* "[OBJECT+0xOFFSET]" when no symbol covers it */
    uint32_t object;
    uint32_t is_unnamed;
};

struct location {
    uint32_t function;
    uint32_t file;
    uint32_t line;
    uint32_t relative_part; /* where in `file` the build's own folder ends, or 0; not stored */
    uint32_t inlined_into;  /* the location of the call, or 0 for a function with its own frame */
};

enum {
    FRAME_VARIANT_LIMIT = (1 << 24) - 1
};

struct frame {
    uint64_t address; /* inside the call instruction, for a caller */
    uint32_t object;
    uint32_t kind : 8;     /* an `enum frame_kind` */
    uint32_t variant : 24; /* tells apart code that had the same object and address */
    uint32_t location;     /* the innermost, or 0 until named; not part of the key */
};

/* Stacks share their outer parts: each is an innermost frame and the stack that called it. */
struct stack {
    uint32_t caller; /* always a smaller id */
    uint32_t frame;
};

/* A thread that changes its name, as `exec` does, gets a row for each. */
struct thread {
    uint32_t pid;
    uint32_t tid;
    uint32_t name;
};

struct event {
    uint32_t name;
    uint32_t unit; /* of its periods: "nanoseconds", "microseconds" or "events" */
    uint64_t lost; /* samples that were taken and could not be kept */
    /* For imports; not stored. */
    uint32_t is_weighed; /* its periods are what matters, even when they are all the same */
    uint32_t decimals;   /* this many digits of each period come after the point */
};

struct sample {
    uint64_t time_ns; /* since the recording began; roughly, not strictly, in order */
    uint64_t period;
    uint32_t stack;
    uint32_t thread;
    uint32_t event;
    /* From formats that hold sums: it stands for this many more, and `period` is that of them all.
     * Not stored. */
    uint64_t repeats;
};

/* A total over the whole run, named as `perf stat` names it. Clocks count nanoseconds. */
struct counter {
    uint32_t name;
    uint64_t value;
};

/* The property that names the format which a profile was imported from. */
#define IMPORTED_PROPERTY "imported"

/* A fact about the run, such as "target", "sampler", "frequency" or "host". */
struct property {
    uint32_t name;
    uint32_t value;
};

struct profile {
    struct string_table strings;
    VECTOR(struct object) objects;
    VECTOR(struct function) functions;
    VECTOR(struct location) locations;
    VECTOR(struct frame) frames;
    VECTOR(struct stack) stacks;
    VECTOR(struct thread) threads;
    VECTOR(struct event) events;
    VECTOR(struct counter) counters;
    VECTOR(struct property) properties;
    VECTOR(uint32_t) notices; /* sentences on anything else that was lost or withheld */
    uint64_t started_unix_ns;
    uint64_t duration_ns;
    uint64_t streamed_weight; /* the periods that agents sent, to bound their sum; not stored */

    /* What is new since the consumer, such as a recording, last emptied these two. */
    VECTOR(struct sample) new_samples;
    VECTOR(uint32_t) newly_named; /* frame ids */

    struct row_index object_index;
    struct row_index function_index;
    struct row_index location_index;
    struct row_index frame_index;
    struct row_index stack_index;
    struct row_index thread_index;
};

void profile_init(struct profile *profile);
/* A copy that may be added to. It borrows the text of the strings, so `source` must outlive it, but
 * may go on growing. */
void profile_init_copy(struct profile *profile, const struct profile *source);
void profile_deinit(struct profile *profile);

static inline const char *profile_text(const struct profile *profile, uint32_t string)
{
    return string_table_text(&profile->strings, string);
}

/* Whether it is the one event of `--mode off-cpu` or `--mode wall`. */
bool is_event_of_waits(const char *name);
bool event_has_waits(const struct profile *profile, struct event event);

/* Each returns the id of the row with this key, adding it if it is new. */
uint32_t profile_string(struct profile *profile, const char *text);
uint32_t profile_object(struct profile *profile, const char *path, const char *identity);
uint32_t profile_function(struct profile *profile, const char *name, uint32_t object);
/* One whose stand-in for a name is spelt out already. */
uint32_t profile_function_without_symbol(struct profile *profile, const char *name,
                                         uint32_t object);
/* The function that starts at `offset` and has no symbol. */
uint32_t profile_unnamed_function(struct profile *profile, uint32_t object, uint64_t offset);
/* All the unnamed code of an object that is no file, and so has no offsets. */
uint32_t profile_unknown_function(struct profile *profile, uint32_t object);
uint32_t profile_location(struct profile *profile, struct location location);
uint32_t profile_frame(struct profile *profile, struct frame frame);
uint32_t profile_stack(struct profile *profile, uint32_t caller, uint32_t frame);
uint32_t profile_thread(struct profile *profile, uint32_t pid, uint32_t tid, const char *name);
uint32_t profile_event(struct profile *profile, const char *name, const char *unit);

/* "[OBJECT+0xOFFSET]", for the caller to free. */
char *profile_offset_name(const struct profile *profile, uint32_t object, uint64_t offset);

void profile_name_frame(struct profile *profile, uint32_t frame, uint32_t location);
void profile_set_counter(struct profile *profile, const char *name, uint64_t value);
void profile_set_property(struct profile *profile, const char *name, const char *value);
/* Gives a profile that has no events yet those of `source`, with its counters, properties, notices
 * and times. */
void profile_copy_facts(struct profile *profile, const struct profile *source);
/* A repeated notice is kept once. */
void profile_add_notice(struct profile *profile, const char *text);
void profile_add_noticef(struct profile *profile, const char *format, ...) PRINTF_LIKE(2, 3);

/* As it is shown. */
const char *thread_name(const struct profile *profile, const struct thread *thread);
