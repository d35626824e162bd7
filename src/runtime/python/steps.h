/* Reads the Python frames of one thread, a step at a time. It is compiled both into BPF programs
 * and into user space. The file that includes this defines:
 *
 *   python_handle, python_walk_of(handle), python_state_of(handle)
 *   PYTHON_FUNCTION                      what goes before a function that is verified on its own
 *   python_read(handle, data, size, address)      which leaves zeros when it fails
 *   python_keep(handle, walk, index, word), python_send(handle, chunk, size)
 *
 * The kernel allows few calls within one another, so a step calls only functions that call none.
 */
#pragma once

#include "runtime/python/shared.h"

enum {
    PYTHON_STEP_LIMIT = 16384,
    /* Of each part of a code object, this many bytes go into its id. */
    HASHED_SIZE = 256,
    /* The same in every version. */
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16,
    TYPE_NAME = 24,
    TYPE_INSTANCE_SIZE = 32,
    BYTES_DATA = 32,
    STRING_STATE = 32,
    STRING_IS_COMPACT = 1 << 5,
    STRING_IS_ASCII = 1 << 6,
    OWNED_BY_C_STACK = 3,
};

/* Reads the start of an object, whose fields can then be had. */
SHARED_INLINE int python_load(python_handle handle, struct python_walk *walk, __u64 address,
                              __u8 size)
{
    return python_read(handle, walk->object, size, address);
}

/* Only on little-endian machines, for a field that is less than a word. */
SHARED_INLINE __u64 python_field(const struct python_walk *walk, __u64 offset)
{
    return walk->object[offset / 8 % (PYTHON_OBJECT_SIZE / 8)] >> offset % 8 * 8;
}

SHARED_INLINE __u64 python_word_at(python_handle handle, __u64 address)
{
    __u64 word;

    python_read(handle, &word, sizeof(word), address);
    return word;
}

SHARED_INLINE __u64 python_mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

SHARED_INLINE __u64 *python_hint(struct python_state *state, const struct python_walk *walk)
{
    return &state->hints[python_mix(0, walk->thread_mark) % PYTHON_HINT_COUNT];
}

/* The owner has set the interpreter, the thread and the room. Returns 0 if no such interpreter is
 * at that address, as after an exec. */
SHARED_INLINE int python_begin(python_handle handle, struct python_walk *walk)
{
    const struct python_interpreter *interpreter = &walk->interpreter;

    walk->count = walk->thread = walk->hint = walk->code = 0;
    walk->phase = PYTHON_FINDING_THREAD;
    if (!python_load(handle, walk, interpreter->code_type, TYPE_INSTANCE_SIZE + 8) ||
        python_field(walk, TYPE_INSTANCE_SIZE) != interpreter->layout.code_size)
        return 0;
    walk->type_name = python_field(walk, TYPE_NAME);
    walk->next_interpreter =
        python_word_at(handle, interpreter->runtime + interpreter->layout.runtime_interpreters);
    return 1;
}

/* Each step returns whether the walk is over. Subinterpreters come before the main one, as their
 * frames do. */
PYTHON_FUNCTION int python_find_thread(python_handle handle)
{
    struct python_walk *walk = python_walk_of(handle);
    struct python_state *state = python_state_of(handle);

    if (!walk || !state)
        return 1;

    const struct python_layout *layout = &walk->interpreter.layout;
    __u64 thread = walk->hint ? walk->hint : walk->thread;

    if (!thread) {
        __u64 interpreter = walk->next_interpreter;

        walk->thread = python_word_at(handle, interpreter + layout->interpreter_threads);
        walk->next_interpreter = python_word_at(handle, interpreter + layout->interpreter_next);
        if (!walk->next_interpreter && !walk->count)
            walk->hint = *python_hint(state, walk);
        return !interpreter;
    }

    int is_read = python_load(handle, walk, thread, layout->thread_id + 8);

    if (!walk->hint)
        walk->thread = is_read ? python_field(walk, layout->thread_next) : 0;
    walk->hint = 0;
    if (!is_read || walk->thread_mark - python_field(walk, layout->thread_id) > walk->thread_slack)
        return 0;
    walk->frame = python_field(walk, layout->thread_frame);
    if (layout->minor_version == 11 || layout->minor_version == 12)
        walk->frame = python_word_at(handle, walk->frame + layout->call_frame);
    if (walk->frame) {
        *python_hint(state, walk) = walk->next_interpreter ? 0 : thread;
        walk->thread = 0;
        walk->phase = PYTHON_VISITING_FRAMES;
    }
    return 0;
}

/* Finds the bytes of a part, whose object's address it has so far. */
PYTHON_FUNCTION int python_locate_text(python_handle handle, __u32 part)
{
    struct python_walk *walk = python_walk_of(handle);

    if (!walk)
        return 0;

    const struct python_layout *layout = &walk->interpreter.layout;
    struct python_text *text = &walk->texts[part % (PYTHON_PART_COUNT + 1)];

    if (!python_load(handle, walk, text->address,
                     part == PYTHON_LINES ? BYTES_DATA : STRING_STATE + 4))
        return 0;

    __u64 state = python_field(walk, STRING_STATE);
    __u64 size = python_field(walk, OBJECT_LENGTH);

    if (part == PYTHON_LINES) {
        text->width = 1;
        text->address += BYTES_DATA;
    } else if (state & STRING_IS_COMPACT) {
        text->width = state >> 2 & 7;
        text->address += state & STRING_IS_ASCII ? layout->ascii_size : layout->compact_size;
    } else {
        /* An instance of a subclass, which points to its characters. */
        text->width = state >> 2 & 7;
        text->address = python_word_at(handle, text->address + layout->compact_size);
    }
    size *= text->width;
    text->size = size < PYTHON_PART_LIMIT ? size : PYTHON_PART_LIMIT;
    return 1;
}

/* Mixes the end of a part, where paths differ, into the chunk's id. */
PYTHON_FUNCTION int python_hash_text(python_handle handle, __u32 part)
{
    struct python_walk *walk = python_walk_of(handle);

    if (!walk)
        return 0;

    const struct python_text *text = &walk->texts[part % (PYTHON_PART_COUNT + 1)];
    __u64 size = text->size;

    OPAQUE(size);
    if (size > HASHED_SIZE)
        size = HASHED_SIZE;
    walk->chunk.data[size / 8] = 0;
    if (!python_read(handle, walk->chunk.data, size, text->address + text->size - size))
        return 0;

    __u64 hash = python_mix(walk->chunk.id + text->width, text->size);

    /* Four words a turn, which the verifier follows much sooner than one. */
    walk->chunk.data[size / 8 + 1] = walk->chunk.data[size / 8 + 2] = 0;
    walk->chunk.data[size / 8 + 3] = 0;
    for (__u64 i = 0; i < HASHED_SIZE / 8 && i * 8 < text->size; i += 4) {
        const __u64 *words = &walk->chunk.data[i];

        hash = python_mix(python_mix(hash, words[0]), words[1]);
        hash = python_mix(python_mix(hash, words[2]), words[3]);
    }
    walk->chunk.id = hash;
    return 1;
}

SHARED_INLINE int python_take_text(python_handle handle, __u32 part)
{
    return python_locate_text(handle, part) && python_hash_text(handle, part);
}

/* An id has two places, and takes either by chance. With one, two codes that shared it and both ran
 * would be described at every sample. */
SHARED_INLINE int python_is_seen(const struct python_state *state, __u64 id)
{
    return state->seen[id % PYTHON_SEEN_COUNT] == id ||
           state->seen[id / PYTHON_SEEN_COUNT % PYTHON_SEEN_COUNT] == id;
}

SHARED_INLINE void python_note_seen(struct python_state *state, __u64 id)
{
    state->coin = python_mix(state->coin, id);
    state->seen[(state->coin >> 63 ? id : id / PYTHON_SEEN_COUNT) % PYTHON_SEEN_COUNT] = id;
}

/* Returns the id of the walk's code object. An address would not do: when one object is freed the
 * next often gets its address, and so do its strings. */
SHARED_INLINE __u64 python_identify(python_handle handle, struct python_walk *walk,
                                    const struct python_state *state)
{
    if (!python_load(handle, walk, walk->code, walk->interpreter.layout.code_size))
        return PYTHON_ID_BROKEN;

    const struct python_layout *layout = &walk->interpreter.layout;
    __u64 type = python_field(walk, OBJECT_TYPE);

    /* A program that links to the library may have a copy of the type. */
    if (type != walk->interpreter.code_type &&
        python_word_at(handle, type + TYPE_NAME) != walk->type_name)
        return PYTHON_ID_BROKEN;
    for (int part = 0; part < PYTHON_PART_COUNT; part++)
        walk->texts[part].address = python_field(walk, layout->code_parts[part]);
    walk->chunk.first_line = python_field(walk, layout->code_first_line);
    walk->chunk.minor_version = layout->minor_version;
    walk->chunk.id = python_mix(layout->minor_version << 24, walk->chunk.first_line);
    if (!python_take_text(handle, PYTHON_NAME) || !python_take_text(handle, PYTHON_FILE))
        return PYTHON_ID_UNREADABLE;
    if (!python_take_text(handle, PYTHON_LINES))
        walk->texts[PYTHON_LINES].size = 0;

    __u64 id = python_mix(walk->chunk.id, 0) >> (64 - PYTHON_ID_BITS);

    id += id < PYTHON_FIRST_ID ? PYTHON_FIRST_ID : 0;
    if (!python_is_seen(state, id)) {
        walk->phase = PYTHON_DESCRIBING_CODE;
        walk->chunk.part = walk->chunk.offset = 0;
    }
    return id;
}

/* Sends one chunk. A description that does not get through is tried again at the next sample. */
PYTHON_FUNCTION int python_describe(python_handle handle)
{
    struct python_walk *walk = python_walk_of(handle);
    struct python_state *state = python_state_of(handle);

    if (!walk || !state)
        return 1;

    struct python_chunk *chunk = &walk->chunk;
    const struct python_text *text = &walk->texts[chunk->part % (PYTHON_PART_COUNT + 1)];
    __u64 size = text->size - chunk->offset;

    OPAQUE(size);
    if (size > PYTHON_CHUNK_SIZE)
        size = PYTHON_CHUNK_SIZE;
    if (!python_read(handle, chunk->data, size, text->address + chunk->offset))
        size = 0;

    int ends_part = !size || chunk->offset + size == text->size;

    chunk->size = size;
    chunk->width = text->width;
    chunk->is_last = ends_part && chunk->part == PYTHON_NAME;
    if (!python_send(handle, chunk, sizeof(*chunk) - PYTHON_CHUNK_SIZE + size)) {
        walk->phase = PYTHON_VISITING_FRAMES;
    } else if (chunk->is_last) {
        python_note_seen(state, chunk->id);
        walk->phase = PYTHON_VISITING_FRAMES;
    }
    chunk->offset = ends_part ? 0 : chunk->offset + size;
    chunk->part += ends_part;
    return 0;
}

/* Of the frame that is loaded. 0 if it has not started, or is too far into its code. */
SHARED_INLINE __u64 python_place(const struct python_walk *walk, __u64 code)
{
    const struct python_layout *layout = &walk->interpreter.layout;
    __u64 place = python_field(walk, layout->frame_place);

    place = layout->minor_version < 11 ? (__u32)(place + 1)
                                       : (place + 2 - code - layout->code_size) / 2;
    return place >> PYTHON_PLACE_BITS ? 0 : place;
}

/* Returns the word for the walk's frame, and moves on. */
SHARED_INLINE __u64 python_take_frame(python_handle handle, struct python_walk *walk,
                                      const struct python_state *state)
{
    const struct python_layout *layout = &walk->interpreter.layout;

    if (walk->count + 1 >= walk->room)
        return python_frame_word(PYTHON_ID_TOO_DEEP, 0);
    if (!python_load(handle, walk, walk->frame, layout->frame_size))
        return python_frame_word(PYTHON_ID_BROKEN, 0);

    __u64 code = python_field(walk, layout->frame_code);
    __u8 role = python_field(walk, layout->frame_role);
    __u64 word = python_frame_word(0, python_place(walk, code));

    walk->frame = python_field(walk, layout->frame_previous);
    if (layout->minor_version >= 12 && role == OWNED_BY_C_STACK)
        return python_frame_word(PYTHON_ID_NONE, 0) | PYTHON_ENTRY_MARK;
    if (layout->minor_version < 11 || (layout->minor_version == 11 && role))
        word |= PYTHON_ENTRY_MARK;
    if (code != walk->code || !code) {
        walk->code = code;
        walk->chunk.id = python_identify(handle, walk, state);
    }
    return word | walk->chunk.id << PYTHON_PLACE_BITS;
}

PYTHON_FUNCTION int python_visit_frame(python_handle handle)
{
    struct python_walk *walk = python_walk_of(handle);
    struct python_state *state = python_state_of(handle);

    if (!walk || !state)
        return 1;
    if (!walk->frame) {
        walk->phase = PYTHON_FINDING_THREAD;
        return !walk->next_interpreter;
    }

    __u64 word = python_take_frame(handle, walk, state);

    python_keep(handle, walk, walk->first + walk->count++, word);
    if (python_frame_id(word) == PYTHON_ID_BROKEN)
        *python_hint(state, walk) = 0;
    return python_frame_id(word) == PYTHON_ID_BROKEN || python_frame_id(word) == PYTHON_ID_TOO_DEEP;
}

SHARED_INLINE int python_step(python_handle handle, const struct python_walk *walk)
{
    if (walk->phase == PYTHON_FINDING_THREAD)
        return python_find_thread(handle);
    return walk->phase == PYTHON_VISITING_FRAMES ? python_visit_frame(handle)
                                                 : python_describe(handle);
}
