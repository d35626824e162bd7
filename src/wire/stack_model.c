#include "wire/stack_model.h"

/* Lists are searched from the front, so they stop growing. */
static const uint16_t LENGTH_LIMIT = 512;
static const uint16_t TOTAL_LIMIT = 30000;

void stack_model_init(struct stack_model *model)
{
    *model = (struct stack_model){0};
    VECTOR_RESIZE(&model->choices, 1);
    VECTOR_RESIZE(&model->frames, 1);
    VECTOR_RESIZE(&model->groups, 1);
}

void stack_model_deinit(struct stack_model *model)
{
    VECTOR_FREE(&model->choices);
    VECTOR_FREE(&model->frames);
    VECTOR_FREE(&model->groups);
}

size_t stack_model_memory(const struct stack_model *model)
{
    return model->choices.count * sizeof(struct choice) +
           model->frames.count * sizeof(struct modelled_frame) +
           model->groups.count * sizeof(struct frame_group);
}

static unsigned size_class(uint32_t size)
{
    unsigned width = 31 - (unsigned)__builtin_clz(size);

    return width < SIZE_CLASS_COUNT ? width : SIZE_CLASS_COUNT - 1;
}

static bool holds(const struct stack_model *model, const struct choices *list, uint32_t value)
{
    uint32_t id = list->first;

    while (id && model->choices.items[id].value != value)
        id = model->choices.items[id].next;
    return id != 0;
}

static void count_choice(struct stack_model *model, struct choices *list, uint32_t chosen)
{
    struct choice *choices = model->choices.items;

    choices[chosen].next = list->first;
    choices[chosen].count++;
    list->first = chosen;
    if (++list->total < TOTAL_LIMIT)
        return;
    list->total = 0;
    for (uint32_t id = list->first; id; id = choices[id].next) {
        choices[id].count = (choices[id].count + 1) / 2;
        list->total += choices[id].count;
    }
}

/* Returns false when the value is not on the list. Otherwise it is now the list's first. */
static bool choose(struct stack_model *model, struct range_coder *coder, enum situation situation,
                   struct choices *list, uint32_t *value)
{
    if (list->length == 0)
        return false;

    struct odds *odds =
        &model->is_known[situation][size_class(list->length)][size_class(list->total)];

    if (!code_flag(coder, odds, !coder->is_decoding && holds(model, list, *value)))
        return false;

    uint32_t *link = &list->first;
    struct choice *choice = &model->choices.items[*link];

    for (uint32_t left = list->total; choice->next; choice = &model->choices.items[*link]) {
        if (code_bit(coder, choice->count * CERTAINTY / left, choice->value == *value))
            break;
        left -= choice->count;
        link = &choice->next;
    }

    uint32_t chosen = *link;

    *value = choice->value;
    *link = choice->next;
    count_choice(model, list, chosen);
    return true;
}

/* By value, as a list may lie among the choices, which move. */
static struct choices learn(struct stack_model *model, struct choices list, uint32_t value)
{
    if (list.length < LENGTH_LIMIT) {
        VECTOR_PUSH(&model->choices, (struct choice){.value = value});
        list.length++;
        count_choice(model, &list, (uint32_t)model->choices.count - 1);
    }
    return list;
}

/* One of the `count` - 1 rows that there are, or the next. Returns 0 for anything else. */
static uint32_t code_row(struct range_coder *coder, struct odds *is_new,
                         struct number_model *numbers, size_t count, uint32_t row)
{
    if (code_flag(coder, is_new, row == count))
        return (uint32_t)count;

    uint64_t known = code_number(coder, numbers, row);

    return known < count ? (uint32_t)known : 0;
}

static bool spell_group(struct stack_model *model, struct range_coder *coder, uint32_t *group)
{
    *group =
        code_row(coder, &model->is_new_group, &model->group_numbers, model->groups.count, *group);
    if (*group == model->groups.count)
        VECTOR_PUSH(&model->groups,
                    (struct frame_group){.first_frame = (uint32_t)model->frames.count});
    return *group != 0;
}

static bool spell_frame(struct stack_model *model, struct range_coder *coder,
                        struct stack_step *step)
{
    step->frame = code_row(coder, &model->is_new_frame[step->is_last], &model->frame_numbers,
                           model->frames.count, step->frame);
    if (step->frame == model->frames.count)
        VECTOR_PUSH(&model->frames, (struct modelled_frame){.group = step->group});
    return step->frame != 0 && model->frames.items[step->frame].group == step->group;
}

/* Where a sample falls in its function is too scattered to be learnt for each path. */
static uint32_t value_of(const struct stack_step *step)
{
    return step->is_last ? step->group << 1 | 1 : step->frame << 1;
}

static void take_value(const struct stack_model *model, uint32_t value, struct stack_step *step)
{
    step->is_last = value & 1;
    if (!step->is_last)
        step->frame = value >> 1;
    step->group = step->is_last ? value >> 1 : model->frames.items[step->frame].group;
}

static bool code_callee(struct stack_model *model, struct range_coder *coder, uint32_t caller,
                        uint32_t *group)
{
    struct choices *callees = &model->frames.items[caller].callees;

    if (choose(model, coder, AT_CALL, callees, group))
        return true;
    if (!spell_group(model, coder, group))
        return false;
    *callees = learn(model, *callees, *group);
    return true;
}

static bool code_step_in_group(struct stack_model *model, struct range_coder *coder,
                               struct stack_step *step)
{
    struct choices *steps = &model->groups.items[step->group].steps;
    uint32_t value = value_of(step);

    if (choose(model, coder, IN_GROUP, steps, &value)) {
        take_value(model, value, step);
        return true;
    }
    step->is_last = code_flag(coder, &model->is_last, step->is_last);
    if (!step->is_last && !spell_frame(model, coder, step))
        return false;
    *steps = learn(model, *steps, value_of(step));
    return true;
}

static bool code_leaf(struct stack_model *model, struct range_coder *coder, struct stack_step *step)
{
    struct choices *leaves = &model->groups.items[step->group].leaves;

    if (choose(model, coder, AT_LEAF, leaves, &step->frame))
        return true;
    if (!spell_frame(model, coder, step))
        return false;
    *leaves = learn(model, *leaves, step->frame);
    return true;
}

bool stack_model_step(struct stack_model *model, struct range_coder *coder, struct stack_walk *walk,
                      struct stack_step *step)
{
    struct choices followers =
        walk->has_left_paths ? (struct choices){0} : model->choices.items[walk->path].followers;
    uint32_t value = value_of(step);

    if (choose(model, coder, ON_PATH, &followers, &value)) {
        take_value(model, value, step);
    } else {
        if (!code_callee(model, coder, walk->caller, &step->group) ||
            !code_step_in_group(model, coder, step))
            return false;
        walk->has_left_paths |= followers.length == LENGTH_LIMIT;
        if (!walk->has_left_paths)
            followers = learn(model, followers, value_of(step));
    }
    if (!walk->has_left_paths)
        model->choices.items[walk->path].followers = followers;
    if (step->is_last && !code_leaf(model, coder, step))
        return false;
    walk->path = followers.first;
    walk->caller = step->frame;
    return true;
}

bool stack_model_add_frame(struct stack_model *model, struct range_coder *coder, uint32_t group)
{
    if (!spell_group(model, coder, &group))
        return false;
    VECTOR_PUSH(&model->frames, (struct modelled_frame){.group = group});
    return true;
}

uint32_t stack_model_relative(const struct stack_model *model, uint32_t frame, uint32_t caller,
                              bool *is_in_group)
{
    uint32_t first = model->groups.items[model->frames.items[frame].group].first_frame;

    *is_in_group = first != frame;
    return *is_in_group ? first : caller;
}
