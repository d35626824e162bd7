/* What the reader of CPython's frames works with. BPF code includes this too. */
#pragma once

#include "unwind/tables.h"

/* A frame is one word: an id, which is a hash of what its code object says, above 1 + its place in
 * that code. No address has these top bits, so such words and native frames can share a list. */
#define PYTHON_FRAME_TAG (1ULL << 62)
/* On the outermost frame that one call of the interpreter's loop runs. */
#define PYTHON_ENTRY_MARK (1ULL << 63)

enum {
    PYTHON_PLACE_BITS = 18,
    PYTHON_ID_BITS = 44,
    /* Ids that stand for no code object. */
    PYTHON_ID_NONE = 0,       /* the word only carries the entry mark */
    PYTHON_ID_UNREADABLE = 1, /* its names were not in memory */
    PYTHON_ID_BROKEN = 2,     /* the list led to something that is no frame */
    PYTHON_ID_TOO_DEEP = 3,
    PYTHON_FIRST_ID = 4,

    PYTHON_DEPTH_LIMIT = 2048,
    PYTHON_OBJECT_SIZE = 256,
    PYTHON_CHUNK_SIZE = 1024,
    PYTHON_PART_LIMIT = 128 * 1024,
    PYTHON_SEEN_COUNT = 4096,
    PYTHON_HINT_COUNT = 1024,
    PYTHON_PROCESS_LIMIT = 4096,
    PYTHON_RING_SIZE = 256 * 1024,
};

SHARED_INLINE __u64 python_frame_word(__u64 id, __u64 place)
{
    return PYTHON_FRAME_TAG | id << PYTHON_PLACE_BITS | place;
}

SHARED_INLINE int python_is_frame(__u64 word)
{
    return word >> 62 == 1;
}

SHARED_INLINE __u64 python_frame_id(__u64 word)
{
    return word >> PYTHON_PLACE_BITS & ((1ULL << PYTHON_ID_BITS) - 1);
}

enum python_part {
    PYTHON_LINES,
    PYTHON_FILE,
    PYTHON_NAME, /* which is sent last */
    PYTHON_PART_COUNT
};

/* Offsets in the interpreter's structures. */
struct python_layout {
    __u16 minor_version;
    __u16 runtime_interpreters;
    __u16 interpreter_next;
    __u16 interpreter_threads;
    __u16 thread_next;
    __u16 thread_id;
    __u16 thread_frame; /* in 3.11 and 3.12, a structure that has the frame at `call_frame` */
    __u16 call_frame;
    __u16 frame_size;
    __u16 frame_previous;
    __u16 frame_code;
    __u16 frame_place;
    __u16 frame_role; /* the byte that tells an entry, from 3.11 on */
    __u16 code_size;
    __u16 code_first_line;
    __u16 code_parts[PYTHON_PART_COUNT];
    __u16 ascii_size;
    __u16 compact_size;
};

/* In one process. */
struct python_interpreter {
    __u64 runtime;
    __u64 code_type;
    struct python_layout layout;
};

struct python_state {
    __u64 seen[PYTHON_SEEN_COUNT];  /* ids that have been described */
    __u64 hints[PYTHON_HINT_COUNT]; /* where threads' states were last found */
    __u64 coin;                     /* its top bit chooses a place in `seen` */
};

/* Some of a code object's description. It is sent from the sample itself, as the object, or its
 * process, may be gone a moment later. */
struct python_chunk {
    __u64 id;
    __u32 first_line;
    __u32 offset;
    __u32 size;
    __u8 minor_version;
    __u8 part;
    __u8 width; /* of a character */
    __u8 is_last;
    __u64 data[PYTHON_CHUNK_SIZE / sizeof(__u64)];
};

enum python_phase {
    PYTHON_FINDING_THREAD,
    PYTHON_VISITING_FRAMES,
    PYTHON_DESCRIBING_CODE
};

struct python_text {
    __u64 address;
    __u32 size;
    __u32 width;
};

struct python_walk {
    struct python_interpreter interpreter;
    /* The thread's pthread_t is at most `thread_slack` below this. */
    __u64 thread_mark;
    __u64 thread_slack;
    __u64 first; /* where in the owner's list the words go */
    __u64 room;
    __u64 count;

    __u64 phase;
    __u64 type_name;
    __u64 next_interpreter;
    __u64 hint;
    __u64 thread;
    __u64 frame;
    __u64 code; /* the latest, whose id is the chunk's */
    struct python_text texts[PYTHON_PART_COUNT + 1];
    __u64 object[PYTHON_OBJECT_SIZE / sizeof(__u64)];
    struct python_chunk chunk;
};

/* The maps that the kernel's reader uses. */
struct python_maps {
    int processes;
    int state;
    int ring;
};
