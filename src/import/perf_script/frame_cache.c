#include "import/perf_script/frame_cache.h"

#include "base/hash.h"
#include "import/perf_script/syntax.h"

static const size_t CACHE_SIZE_LIMIT = 16 * MIB;

struct cached_line {
    struct script_call meaning;
    size_t size;
    char text[];
};

static void forget_all(struct frame_cache *cache)
{
    map_deinit(&cache->by_hash);
    arena_deinit(&cache->entries);
}

void frame_cache_deinit(struct frame_cache *cache)
{
    forget_all(cache);
    buffer_deinit(&cache->text);
}

static struct script_call interpret(struct frame_cache *cache, const struct script_frame *frame)
{
    struct profile *profile = cache->profile;
    bool is_in_object = frame->object.size > 0 && !slice_is(frame->object, "[unknown]");
    const char *path = is_in_object ? slice_string(frame->object, &cache->text) : "";
    uint32_t object = named_object(profile, path, "");
    enum frame_kind kind = frame->is_kernel_address ? FRAME_KERNEL : frame_kind_of_object(path);
    struct named_call call =
        named_call_of(profile, slice_string(frame->symbol, &cache->text), object, kind);

    if (object && kind != FRAME_JIT &&
        (!frame->symbol.size || slice_is(frame->symbol, "[unknown]")))
        call.function = profile_unnamed_function(profile, object, frame->address);
    call.is_inlined = frame->is_inlined;
    call.symbol_offset = frame->symbol_offset;
    return (struct script_call){call, frame->address, frame->object.size > 0};
}

const struct script_call *frame_cache_get(struct frame_cache *cache, struct slice line)
{
    uint64_t key = hash_bytes(line.text, line.size, 0) >> 1;
    struct cached_line *cached = map_get_pointer(&cache->by_hash, key);
    struct script_frame frame;

    if (cached && cached->size == line.size && memcmp(cached->text, line.text, line.size) == 0)
        return &cached->meaning;
    if (!script_frame_parse(line, &frame))
        return NULL;
    if (cache->entries.size > CACHE_SIZE_LIMIT)
        forget_all(cache);
    cached = arena_alloc(&cache->entries, sizeof(*cached) + line.size);
    cached->meaning = interpret(cache, &frame);
    cached->size = line.size;
    memcpy(cached->text, line.text, line.size);
    map_insert(&cache->by_hash, key)->pointer = cached;
    return &cached->meaning;
}
