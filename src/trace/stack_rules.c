#include "trace/stack_rules.h"

#include "sample/mapping_list.h"

#include <bpf/bpf.h>
#include <sys/stat.h>

/* A program with more code than this is compiled only where its stacks lead. */
static const uint64_t AHEAD_CODE_LIMIT = 4 * MIB;

void stack_rules_init(struct stack_rules *rules, const struct stack_library *library)
{
    *rules = (struct stack_rules){.library = library};
    unwind_cache_init(&rules->cache, library->tables, STACK_TABLE_ROWS);
}

void stack_rules_deinit(struct stack_rules *rules)
{
    VECTOR_EACH (object, &rules->waiting)
        code_object_release(*object);
    VECTOR_FREE(&rules->waiting);
    map_deinit(&rules->offered);
    unwind_cache_deinit(&rules->cache);
}

/* Its executable segments, as a mapping whose addresses are file offsets. */
static struct mapping code_of(struct code_object *object)
{
    struct mapping code = {.start = UINT64_MAX, .object = object};

    VECTOR_EACH (segment, &object->file->segments) {
        if (segment->type != PT_LOAD || !(segment->flags & PF_X))
            continue;
        if (segment->offset < code.start)
            code.start = segment->offset;
        if (segment->offset + segment->file_size > code.end)
            code.end = segment->offset + segment->file_size;
    }
    return code;
}

void stack_rules_offer(struct stack_rules *rules, struct code_object *object)
{
    struct stat status;

    if (!object || map_find(&rules->offered, object->number) ||
        code_object_load(object) != OBJECT_IS_ELF || object->file->machine != ARCH_ELF_MACHINE ||
        fstat(object->file->fd, &status) != 0)
        return;

    struct mapping code = code_of(object);
    struct bpf_mapping described = mapping_list_describe(&code);
    struct file_key key = {(uint64_t)status.st_size, (uint32_t)status.st_ino};
    struct known_file known = {described.proof_address, described.proof, described.object};

    map_insert(&rules->offered, object->number);
    /* Without it, a new process's first stacks are only handed over. */
    bpf_map_update_elem(rules->library->files_fd, &key, &known, BPF_ANY);
    if (code.start < code.end && code.end - code.start <= AHEAD_CODE_LIMIT)
        VECTOR_PUSH(&rules->waiting, code_object_retain(object));
}

bool stack_rules_work_ahead(struct stack_rules *rules)
{
    const uint64_t block_size = 1 << BLOCK_BITS;

    if (!rules->waiting.count)
        return false;

    struct code_object **first = rules->waiting.items;
    struct mapping code = code_of(*first);
    uint64_t offset = rules->next_offset > code.start ? rules->next_offset : code.start;

    rules->next_offset = offset - offset % block_size + block_size;
    if (unwind_cache_prepare(&rules->cache, &(*first)->unwind, offset) &&
        rules->next_offset < code.end)
        return true;
    code_object_release(*first);
    memmove(first, first + 1, --rules->waiting.count * sizeof(struct code_object *));
    rules->next_offset = 0;
    return true;
}

static void want_mappings(struct stack_rules *rules, struct address_space *space,
                          const struct user_stack *stack)
{
    VECTOR_EACH (frame, &stack->frames) {
        struct mapping *mapping = address_space_find(space, *frame & ~FRAME_RETURN_MARK);

        if (!mapping)
            continue;
        space->wanted_changed |= !mapping->is_wanted;
        mapping->is_wanted = true;
        stack_rules_offer(rules, mapping->object);
    }
}

enum cut_reason stack_rules_finish(struct stack_rules *rules, struct process *process,
                                   const struct stack_message *message, struct stack_copy copy,
                                   struct user_stack *stack)
{
    enum cut_reason cut = message->cut;

    if (message->kind == MESSAGE_UNFINISHED_STACK) {
        copy.beyond = cut;
        stack->return_mark = FRAME_RETURN_MARK;
        cut = walk_stack(&rules->cache, &process->space, message->state, &copy, stack);
    }
    if (stack->frames.count >= message->limit) {
        stack->frames.count = message->limit;
        cut = CUT_NONE;
    }
    /* Between two programs a thread has the old one's registers and the new one's memory. */
    if (cut == CUT_UNMAPPED_CODE && stack->frames.count == 1 && process->is_starting)
        cut = CUT_NONE;
    process->is_starting &= stack->frames.count <= 1;
    process->space.wanted_changed |= process->exec_id != message->process;
    process->exec_id = message->process;
    want_mappings(rules, &process->space, stack);
    return cut;
}

void stack_rules_publish(struct stack_rules *rules, struct process *process)
{
    if (!process->space.wanted_changed || !process->live_threads)
        return;
    process->space.wanted_changed = false;
    mapping_list_publish(rules->library->processes_fd, process, ++rules->last_version);
}

void stack_rules_withdraw(struct stack_rules *rules, struct process *process)
{
    mapping_list_withdraw(rules->library->processes_fd, process);
}
