/* Builtins for clocks. */
#include "compile/builtin/builtin.h"

enum clock_choice {
    CHOICE_BOOT = CLOCK_KIND_BOOT,
    CHOICE_MONOTONIC = CLOCK_KIND_MONOTONIC,
    CHOICE_TAI = CLOCK_KIND_TAI,
    CHOICE_SOFTWARE_TAI
};

static const struct type *check_nsecs(struct checker *checker, struct node *call)
{
    static const char *const clocks[] = {"boot", "monotonic", "tai", "sw_tai", NULL};
    int choice = call->count ? check_keyword(checker, call->children[0], clocks) : CHOICE_BOOT;

    if (choice <= CHOICE_BOOT)
        return uint64_type();

    struct type *type = type_variant(checker->arena, uint64_type());

    if (choice == CHOICE_TAI &&
        !checker->target->has_feature(checker->target->self, FEATURE_TAI_CLOCK))
        choice = CHOICE_SOFTWARE_TAI;
    meaning(call)->number = (uint64_t)choice;
    type->clock = choice == CHOICE_MONOTONIC ? CLOCK_KIND_MONOTONIC : CLOCK_KIND_TAI;
    return type;
}

ir_value emit_wall_time(struct emitter *emitter)
{
    return COMPUTE(ADD, HELPER(ktime_get_boot_ns, 0),
                   NUMBER(emitter->checker->target->tai_minus_boot));
}

static ir_value compute_nsecs(struct emitter *emitter, const struct node *call)
{
    switch (meaning(call)->number) {
    case CHOICE_BOOT:
        return HELPER(ktime_get_boot_ns, 0);
    case CHOICE_MONOTONIC:
        return HELPER(ktime_get_ns, 0);
    case CHOICE_TAI:
        return HELPER(ktime_get_tai_ns, 0);
    default:
        return emit_wall_time(emitter);
    }
}

static ir_value compute_elapsed(struct emitter *emitter, const struct node *call)
{
    ir_value now = HELPER(ktime_get_boot_ns, 0);

    (void)call;
    return COMPUTE(SUBTRACT, now, load_word(emitter, STATE(start_time)));
}

static const struct type *check_strftime(struct checker *checker, struct node *call)
{
    (void)checker, (void)call;
    return type_simple(TYPE_TIMESTAMP);
}

static struct value emit_strftime(struct emitter *emitter, const struct node *call)
{
    const struct type *half = type_integer(4, false);
    ir_value time = emit_word(emitter, call->children[1]);
    struct value place = result_place(emitter, call);

    store_word(emitter,
               part_of(place, offsetof(struct timestamp_value, nanoseconds), uint64_type()), time);
    store_word(emitter, part_of(place, offsetof(struct timestamp_value, format), half),
               NUMBER(add_text(emitter, text_argument(call, 0))));
    store_word(emitter, part_of(place, offsetof(struct timestamp_value, clock), half),
               NUMBER(call->children[1]->type->clock));
    return place;
}

static const struct builtin builtins[] = {
    {.name = "nsecs",
     .usage = "nsecs([clock])",
     .help = "Nanoseconds on the clock `boot` (the default), `monotonic`, `tai` or `sw_tai`",
     .parameters = {PARAMETER_OWN},
     .optional = 1,
     .check = check_nsecs,
     .compute = compute_nsecs},
    {.name = "elapsed",
     .usage = "elapsed",
     .help = "Nanoseconds since the script started",
     .result = RESULT_UINT64,
     .compute = compute_elapsed},
    {.name = "jiffies",
     .usage = "jiffies",
     .help = "The kernel's tick count",
     .result = RESULT_UINT64,
     .helper = BPF_FUNC_jiffies64},
    {.name = "strftime",
     .usage = "strftime(\"format\", nsecs)",
     .help = "A time, printed as C's strftime does; `%f` is microseconds",
     .parameters = {PARAMETER_TEXT, PARAMETER_NUMBER},
     .check = check_strftime,
     .emit = emit_strftime},
    {0},
};

const struct builtin_group time_builtins = {"Time", builtins};
