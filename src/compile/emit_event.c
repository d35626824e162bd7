/* Code that sends events to user space, and counts those that find no room. */
#include "compile/emitter.h"

static bool may_be_lost(enum action_kind kind)
{
    return kind < ACTION_PRINT_MAP;
}

uint32_t add_text(struct emitter *emitter, const char *text)
{
    struct plan_parts *parts = emitter->parts;

    VECTOR_EACH (known, &parts->texts)
        if (!strcmp(*known, text))
            return (uint32_t)(known - parts->texts.items);
    VECTOR_PUSH(&parts->texts, text);
    return (uint32_t)parts->texts.count - 1;
}

struct value begin_event(struct emitter *emitter, struct action action)
{
    struct plan_parts *parts = emitter->parts;
    struct value header = allocate(emitter, uint64_type(), 8 + action.payload->size);

    action.span = user_span(emitter->node);
    if (!may_be_lost(action.kind)) {
        action.missed_offset = parts->plan->state_size;
        parts->plan->state_size += 8;
    }
    store_word(emitter, header, NUMBER(parts->actions.count));
    VECTOR_PUSH(&parts->actions, action);
    return part_of(header, 8, action.payload);
}

void send_event(struct emitter *emitter, struct value payload, enum action_kind kind, ir_value size)
{
    struct ir_function *function = emitter->function;
    ir_value ring = ir_map(function, MAP_EVENTS), flags = NUMBER(BPF_RB_FORCE_WAKEUP);
    ir_label lost = ir_label_new(function), done = ir_label_new(function);
    struct value counter = STATE(lost_events);

    if (may_be_lost(kind)) {
        ir_value waiting = HELPER(ringbuf_query, ring, NUMBER(BPF_RB_AVAIL_DATA));

        BRANCH(ABOVE_OR_EQUAL, waiting, load_word(emitter, STATE(ring_limit)), lost);
        flags = load_word(emitter, STATE(wakeup_flags));
    } else {
        counter = state_at(emitter, VECTOR_LAST(&emitter->parts->actions).missed_offset);
    }
    payload.offset -= 8;
    BRANCH(EQUAL,
           HELPER(ringbuf_output, ring, pointer_to(emitter, payload), COMPUTE(ADD, size, NUMBER(8)),
                  flags),
           NUMBER(0), done);
    ir_place(function, lost);
    add_atomically(emitter, counter, NUMBER(1));
    ir_place(function, done);
}

void emit_event(struct emitter *emitter, struct action action, struct node *const *nodes,
                size_t count)
{
    SCOPED_FREE struct field *fields = xcalloc(count + 1, sizeof(*fields));
    struct memory_mark mark = mark_memory(emitter);

    for (size_t i = 0; i < count; i++)
        fields[i].type = nodes[i]->type;
    action.payload = type_compound(emitter->arena, TYPE_TUPLE, fields, count);

    struct value payload = begin_event(emitter, action);

    emit_fields(emitter, nodes, payload);
    send_event(emitter, payload, action.kind, NUMBER(action.payload->size));
    release_memory(emitter, mark);
}

void emit_warning(struct emitter *emitter, const char *text)
{
    emit_event(emitter, (struct action){.kind = ACTION_RUNTIME_ERROR, .text = text}, NULL, 0);
}

void report_failure(struct emitter *emitter, const char *helper, ir_value result)
{
    const struct field code = {.type = type_integer(8, true)};
    struct action action = {.kind = ACTION_HELPER_ERROR,
                            .text = helper,
                            .payload = type_compound(emitter->arena, TYPE_TUPLE, &code, 1)};
    struct memory_mark mark = mark_memory(emitter);
    ir_label done = ir_label_new(emitter->function);

    if (result)
        BRANCH(GREATER_OR_EQUAL, result, NUMBER(0), done);

    struct value payload = begin_event(emitter, action);

    store_word(emitter, part_of(payload, 0, code.type), result ? result : NUMBER(0));
    send_event(emitter, payload, action.kind, NUMBER(8));
    ir_place(emitter->function, done);
    release_memory(emitter, mark);
}
