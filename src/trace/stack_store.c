#include "trace/stack_store.h"

#include "base/clock.h"
#include "base/hash.h"

enum {
    IMAGE_LIMIT = 8192
};

/* One program that one process ran. */
struct image {
    struct process *live; /* NULL once it has ended, and the rest is filled in */
    struct address_space space;
    struct code_home home;
};

static struct known_frame place_frame(struct address_space *space, uint64_t marked)
{
    struct known_frame frame = {.address = marked & ~FRAME_RETURN_MARK,
                                .is_return = marked & FRAME_RETURN_MARK};
    const struct mapping *mapping = address_space_find(space, frame.address);

    if (mapping) {
        frame.object = code_object_retain(mapping->object);
        frame.bias = mapping->bias;
        frame.is_generated = mapping->kind == MAPPING_GENERATED;
    }
    return frame;
}

static struct known_stack *new_stack(struct address_space *space, struct code_home home,
                                     const uint64_t *frames, size_t count)
{
    struct known_stack *stack = xcalloc(1, sizeof(*stack) + count * sizeof(*stack->frames));

    stack->references = 1;
    stack->met_ns = clock_now(CLOCK_MONOTONIC);
    stack->count = count;
    for (size_t i = 0; i < count; i++) {
        stack->frames[i] =
            space ? place_frame(space, frames[i]) : (struct known_frame){.address = frames[i]};
        if (stack->frames[i].is_generated && !stack->home.view)
            stack->home = code_home_retain(home);
    }
    return stack;
}

struct known_stack *known_stack_new(struct process *process, uint64_t process_word,
                                    const uint64_t *frames, size_t count)
{
    struct known_stack *stack =
        process ? new_stack(&process->space, code_home_of(process), frames, count)
                : new_stack(NULL, (struct code_home){0}, frames, count);

    stack->process = process_word;
    return stack;
}

void known_stack_release(struct known_stack *stack)
{
    if (!stack || --stack->references > 0)
        return;
    for (size_t i = 0; i < stack->count; i++) {
        code_object_release(stack->frames[i].object);
        free(stack->frames[i].interpreted);
    }
    code_home_release(&stack->home);
    free(stack);
}

/* Returns the entry that gave way to the new one, whose pointer is NULL if none did. */
static struct map_entry bounded_map_put(struct bounded_map *map, uint64_t key, void *value)
{
    struct map_entry *entry = map_insert(&map->entries, key);
    struct map_entry old = *entry;

    entry->pointer = value;
    if (old.pointer)
        return old;
    if (map->keys.count < map->limit) {
        VECTOR_PUSH(&map->keys, key);
        return old;
    }
    old = *map_find(&map->entries, map->keys.items[map->oldest]);
    map_remove(&map->entries, old.key);
    map->keys.items[map->oldest] = key;
    map->oldest = (map->oldest + 1) % map->limit;
    return old;
}

static void bounded_map_deinit(struct bounded_map *map)
{
    map_deinit(&map->entries);
    VECTOR_FREE(&map->keys);
}

/* Has the kernel send it again, the next time that it comes up. */
static void mark_unseen(struct stack_store *store, uint64_t word)
{
    __u64 *bucket = seen_bucket(store->state, word);

    for (size_t way = 0; way < SEEN_WAYS; way++)
        if (__atomic_load_n(&bucket[way], __ATOMIC_RELAXED) == word)
            __atomic_store_n(&bucket[way], 0, __ATOMIC_RELAXED);
}

static void free_image(struct stack_store *store, struct image *image)
{
    if (image->live)
        map_remove(&store->live_images, image->live->pid);
    address_space_clear(&image->space);
    code_home_release(&image->home);
    free(image);
}

void stack_store_init(struct stack_store *store, struct stack_state *state, size_t stack_limit)
{
    *store = (struct stack_store){
        .state = state, .stacks.limit = stack_limit, .images.limit = IMAGE_LIMIT};
}

void stack_store_deinit(struct stack_store *store)
{
    MAP_EACH (entry, &store->stacks.entries)
        known_stack_release(entry->pointer);
    MAP_EACH (entry, &store->images.entries)
        free_image(store, entry->pointer);
    bounded_map_deinit(&store->stacks);
    bounded_map_deinit(&store->images);
    map_deinit(&store->first_ids);
    map_deinit(&store->live_images);
}

static uint64_t content_of(const struct known_stack *stack)
{
    uint64_t hash = stack->process;

    for (const struct known_frame *frame = stack->frames; frame < stack->frames + stack->count;
         frame++) {
        const char *identity = frame->object ? frame->object->identity : NULL;

        hash = hash_combine(hash, frame->address + frame->is_return);
        if (identity && (frame == stack->frames || frame->object != frame[-1].object))
            hash = hash_bytes(identity, strlen(identity), hash);
    }
    return hash >> 1;
}

void stack_store_add(struct stack_store *store, uint64_t id, struct known_stack *stack)
{
    struct map_entry old = bounded_map_put(&store->stacks, id, stack);

    if (!old.pointer)
        return;

    uint64_t content = content_of(old.pointer);
    const struct map_entry *first = map_find(&store->first_ids, content);

    if (first && first->number == old.key)
        map_remove(&store->first_ids, content);
    if (old.key != id)
        mark_unseen(store, old.key);
    known_stack_release(old.pointer);
}

struct known_stack *stack_store_find(const struct stack_store *store, uint64_t id)
{
    return id == MAP_NO_KEY ? NULL : map_get_pointer(&store->stacks.entries, id);
}

uint64_t stack_store_canonical_id(struct stack_store *store, uint64_t id)
{
    const struct known_stack *stack = stack_store_find(store, id);

    if (!stack || !stack->process)
        return id;

    struct map_entry *first = map_insert(&store->first_ids, content_of(stack));

    if (!first->number)
        first->number = id;
    return first->number;
}

void stack_store_add_process(struct stack_store *store, uint64_t word, struct process *process)
{
    if (map_find(&store->images.entries, word))
        return;
    stack_store_end_process(store, process);

    struct image *image = xcalloc(1, sizeof(*image));
    struct map_entry old = bounded_map_put(&store->images, word, image);

    image->live = process;
    map_insert(&store->live_images, process->pid)->pointer = image;
    if (old.pointer) {
        mark_unseen(store, old.key);
        free_image(store, old.pointer);
    }
}

void stack_store_end_process(struct stack_store *store, const struct process *process)
{
    struct image *image = map_get_pointer(&store->live_images, process->pid);

    if (!image)
        return;
    address_space_copy(&image->space, &process->space);
    image->home = code_home_retain(code_home_of(process));
    image->live = NULL;
    map_remove(&store->live_images, process->pid);
}

struct known_stack *stack_store_locate(struct stack_store *store, uint64_t word, uint64_t address)
{
    struct image *image = word == MAP_NO_KEY ? NULL : map_get_pointer(&store->images.entries, word);

    if (!image)
        return NULL;

    struct address_space *space = image->live ? &image->live->space : &image->space;

    if (address & FRAME_RETURN_MARK || !address_space_find(space, address))
        return NULL;

    struct known_stack *stack =
        new_stack(space, image->live ? code_home_of(image->live) : image->home, &address, 1);

    stack->process = word;
    return stack;
}
