#include "fleet/clickhouse/name_writer.h"

#include "base/hash.h"
#include "fleet/clickhouse/schema.h"

enum {
    SENT_LIMIT = 60000, /* in each of the two maps, which then have 2^17 entries */
};

void sent_names_deinit(struct sent_names *sent)
{
    map_deinit(&sent->recent);
    map_deinit(&sent->older);
    *sent = (struct sent_names){0};
}

static void remember(struct sent_names *sent, uint64_t id)
{
    if (sent->recent.count >= SENT_LIMIT) {
        map_deinit(&sent->older);
        *sent = (struct sent_names){.older = sent->recent};
    }
    map_insert(&sent->recent, id);
}

/* True the first time that it is asked about an id which the store may lack. */
static bool claim(struct name_writer *names, uint64_t id)
{
    if (map_find(&names->sent->recent, id) || map_find(&names->written, id))
        return false;
    if (map_find(&names->sent->older, id)) {
        remember(names->sent, id);
        return false;
    }
    map_insert(&names->written, id);
    return true;
}

void name_writer_mark_sent(struct name_writer *names)
{
    MAP_EACH (entry, &names->written)
        remember(names->sent, entry->key);
}

void name_writer_init(struct name_writer *names, struct sent_names *sent, uint32_t day)
{
    *names = (struct name_writer){.sent = sent, .day = day};
    native_block_init(&names->stacks, TABLE_STACKS.columns);
    native_block_init(&names->frames, TABLE_FRAMES.columns);
}

void name_writer_deinit(struct name_writer *names)
{
    native_block_deinit(&names->stacks);
    native_block_deinit(&names->frames);
    map_deinit(&names->written);
    VECTOR_FREE(&names->frame_ids);
    VECTOR_FREE(&names->path_hashes);
    VECTOR_FREE(&names->path);
}

void name_writer_use(struct name_writer *names, const struct profile *profile)
{
    bool has_same_tables = names->profile && names->profile->stacks.items == profile->stacks.items;

    names->profile = profile;
    if (has_same_tables)
        return;
    names->frame_ids.count = names->path_hashes.count = 0;
    VECTOR_RESIZE(&names->frame_ids, profile->frames.count);
    VECTOR_RESIZE(&names->path_hashes, profile->stacks.count);
}

uint64_t content_hash_text(uint64_t hash, const char *text)
{
    return hash_combine(hash, hash_bytes(text, strlen(text), 0));
}

static uint64_t id_of_hash(uint64_t hash)
{
    return hash > STACK_OTHER && hash != MAP_NO_KEY ? hash : STACK_OTHER + 1;
}

/* Kernel and generated code move from run to run. A file offset does not, but it would split a
 * line's samples, so it is kept only where a debug file could yet add that line. */
static uint64_t kept_address(const struct profile *profile, const struct frame *frame)
{
    bool has_line = profile->locations.items[frame->location].line;
    bool can_be_named = frame->kind == FRAME_NATIVE && !has_line;

    return frame->kind == FRAME_CUT || can_be_named ? frame->address : 0;
}

static uint64_t hash_frame(const struct profile *profile, const struct frame *frame)
{
    const struct object *object = &profile->objects.items[frame->object];
    uint64_t hash = hash_combine(frame->kind, kept_address(profile, frame));

    hash = content_hash_text(hash, profile_text(profile, object->path));
    hash = content_hash_text(hash, profile_text(profile, object->identity));
    for (uint32_t at = frame->location; at; at = profile->locations.items[at].inlined_into) {
        const struct location *location = &profile->locations.items[at];
        const struct function *function = &profile->functions.items[location->function];

        hash = content_hash_text(hash, profile_text(profile, function->name));
        hash = content_hash_text(hash, profile_text(profile, location->file));
        hash = hash_combine(hash, (uint64_t)location->line << 1 | !!function->is_unnamed);
    }
    return hash;
}

static uint64_t frame_id(struct name_writer *names, uint32_t frame)
{
    uint64_t *id = &names->frame_ids.items[frame];

    if (!*id)
        *id = id_of_hash(hash_frame(names->profile, &names->profile->frames.items[frame]));
    return *id;
}

static void write_frame(struct name_writer *names, uint64_t id, const struct frame *frame)
{
    const struct profile *profile = names->profile;
    const struct object *object = &profile->objects.items[frame->object];
    struct native_block *block = &names->frames;

    native_add_number(block, FRAMES_ID, id);
    native_add_number(block, FRAMES_KIND, frame->kind);
    native_add_number(block, FRAMES_ADDRESS, kept_address(profile, frame));
    native_add_text(block, FRAMES_OBJECT, profile_text(profile, object->path));
    native_add_text(block, FRAMES_BUILD_ID, profile_text(profile, object->identity));
    native_add_number(block, FRAMES_PROBLEM, object->problem);
    for (uint32_t at = frame->location; at; at = profile->locations.items[at].inlined_into) {
        const struct location *location = &profile->locations.items[at];
        const struct function *function = &profile->functions.items[location->function];

        native_add_text(block, FRAMES_FUNCTIONS, profile_text(profile, function->name));
        native_add_number(block, FRAMES_UNNAMED, !!function->is_unnamed);
        native_add_text(block, FRAMES_FILES, profile_text(profile, location->file));
        native_add_number(block, FRAMES_LINES, location->line);
    }
    native_add_number(block, FRAMES_DAY, names->day);
    native_end_row(block);
}

static uint64_t hash_path(struct name_writer *names, uint32_t stack)
{
    const struct stack *stacks = names->profile->stacks.items;
    uint64_t *hashes = names->path_hashes.items;

    names->path.count = 0;
    for (uint32_t at = stack; at && !hashes[at]; at = stacks[at].caller)
        VECTOR_PUSH(&names->path, at);
    while (names->path.count) {
        uint32_t at = names->path.items[--names->path.count];

        hashes[at] = hash_combine(hashes[stacks[at].caller], frame_id(names, stacks[at].frame));
    }
    return hashes[stack];
}

static void write_stack(struct name_writer *names, uint64_t id, const char *thread, uint32_t stack)
{
    const struct profile *profile = names->profile;

    names->path.count = 0;
    for (uint32_t at = stack; at; at = profile->stacks.items[at].caller)
        VECTOR_PUSH(&names->path, profile->stacks.items[at].frame);
    while (names->path.count) {
        uint32_t frame = names->path.items[--names->path.count];
        uint64_t hash = frame_id(names, frame);

        if (claim(names, hash))
            write_frame(names, hash, &profile->frames.items[frame]);
        native_add_number(&names->stacks, STACKS_FRAMES, hash);
    }
    native_add_number(&names->stacks, STACKS_ID, id);
    native_add_text(&names->stacks, STACKS_THREAD, thread);
    native_add_number(&names->stacks, STACKS_DAY, names->day);
    native_end_row(&names->stacks);
}

uint64_t name_writer_stack_id(struct name_writer *names, uint32_t thread_name, uint32_t stack)
{
    const char *thread = profile_text(names->profile, thread_name);
    uint64_t id = id_of_hash(content_hash_text(hash_path(names, stack), thread));

    if (claim(names, id))
        write_stack(names, id, thread, stack);
    return id;
}
