/* Aggregations, which are assigned to a map and keep a copy for each CPU. */
#include "compile/builtin/builtin.h"

enum {
    HIST_BITS_LIMIT = 5,
    LHIST_BUCKET_LIMIT = 1000,
    SERIES_INTERVAL_LIMIT = 1000000
};

static const char *const series_aggregations[] = {[SERIES_LAST] = "none",
                                                  [SERIES_AVG] = "avg",
                                                  [SERIES_MAX] = "max",
                                                  [SERIES_MIN] = "min",
                                                  [SERIES_SUM] = "sum"};

static const struct type *aggregation_type(struct checker *checker, const struct node *call,
                                           enum type_kind kind)
{
    struct type *type = type_variant(checker->arena, type_simple(kind));

    if (call->count && kind != TYPE_HIST && kind != TYPE_LHIST) {
        type->is_signed = call->children[0]->type->is_signed;
        type->is_flexible = call->children[0]->type->is_flexible;
    }
    return type;
}

/* Each is named as its type is, without the "_t". */
static const struct type *check_plain(struct checker *checker, struct node *call)
{
    enum type_kind kind = TYPE_COUNT;

    while (strncmp(type_kind_name(kind), call->text, strlen(call->text)) != 0)
        kind++;
    return aggregation_type(checker, call, kind);
}

void shape_map(struct checker *checker, const struct node *call, struct map_use *use)
{
    const struct builtin *builtin = meaning(call)->builtin;
    struct script_map shaped = use->map, *map = &use->map;

    if (!builtin->shape)
        return;
    builtin->shape(call, &shaped);
    if (!use->shaping_call || use->shaping_call == call) {
        *map = shaped;
        use->shaping_call = call;
    } else if (shaped.bits != map->bits || shaped.minimum != map->minimum ||
               shaped.maximum != map->maximum || shaped.step != map->step ||
               shaped.interval != map->interval || shaped.bucket_count != map->bucket_count ||
               shaped.aggregation != map->aggregation) {
        reject(checker, call,
               "Different buckets in a single %s: every call for %s must have the same", call->text,
               map->name);
    }
}

static struct value word_of(struct value entry, uint32_t offset)
{
    return part_of(entry, offset, uint64_type());
}

static void aggregate_count(struct emitter *emitter, const struct node *call,
                            struct map_write *write)
{
    ir_value amount = call->count ? emit_word(emitter, call->children[0]) : NUMBER(1);
    struct value entry = open_entry(emitter, write, 0);

    add_to_entry(emitter, write, entry, amount);
    if (entry.type->size > 8)
        add_to_entry(emitter, write, word_of(entry, offsetof(struct aggregate_value, count)),
                     NUMBER(1));
}

static void keep_extreme(struct emitter *emitter, struct value entry, ir_value value, bool is_least)
{
    struct value count = word_of(entry, offsetof(struct aggregate_value, count));
    ir_label replace = ir_label_new(emitter->function), done = ir_label_new(emitter->function);

    BRANCH(EQUAL, load_word(emitter, count), NUMBER(0), replace);
    ir_branch(emitter->function,
              condition_of(is_least ? OPERATOR_GREATER_OR_EQUAL : OPERATOR_LESS_OR_EQUAL,
                           entry.type->is_signed),
              value, load_word(emitter, word_of(entry, 0)), done);
    ir_place(emitter->function, replace);
    store_word(emitter, word_of(entry, 0), value);
    store_word(emitter, count, NUMBER(1));
    ir_place(emitter->function, done);
}

static void aggregate_extreme(struct emitter *emitter, const struct node *call,
                              struct map_write *write)
{
    ir_value value = emit_word(emitter, call->children[0]);

    keep_extreme(emitter, open_entry(emitter, write, 0), value, call->type->kind == TYPE_MIN);
}

static const struct type *check_hist(struct checker *checker, struct node *call)
{
    if (number_argument(call, 1, 0) > HIST_BITS_LIMIT)
        return reject(checker, call, "hist: bits must be 0..%d", HIST_BITS_LIMIT);
    return aggregation_type(checker, call, TYPE_HIST);
}

static void shape_hist(const struct node *call, struct script_map *map)
{
    map->bits = (uint32_t)number_argument(call, 1, 0);
    map->bucket_count = 1 + ((64 - map->bits) << map->bits);
}

/* Of a number under 2^63. With no branches, the verifier has one path to follow. */
static ir_value top_bit(struct emitter *emitter, ir_value number)
{
    ir_value position = NUMBER(0);

    for (unsigned step = 32; step; step /= 2) {
        ir_value excess = COMPUTE(SUBTRACT, NUMBER((1ULL << step) - 1), number);
        ir_value shift =
            COMPUTE(AND, COMPUTE(SIGNED_SHIFT_RIGHT, excess, NUMBER(63)), NUMBER(step));

        number = COMPUTE(SHIFT_RIGHT, number, shift);
        position = COMPUTE(OR, position, shift);
    }
    return position;
}

static void aggregate_hist(struct emitter *emitter, const struct node *call,
                           struct map_write *write)
{
    ir_value value = emit_word(emitter, call->children[0]), bits = NUMBER(write->map->bits);
    ir_value shift = COMPUTE(
        SUBTRACT, top_bit(emitter, COMPUTE(OR, value, NUMBER(1U << write->map->bits))), bits);
    ir_value bucket =
        COMPUTE(ADD, COMPUTE(SHIFT_LEFT, shift, bits), COMPUTE(SHIFT_RIGHT, value, shift));
    ir_value unless_negative =
        COMPUTE(XOR, COMPUTE(SIGNED_SHIFT_RIGHT, value, NUMBER(63)), NUMBER(-1));

    bucket = COMPUTE(AND, COMPUTE(ADD, bucket, NUMBER(1)), unless_negative);
    add_to_entry(emitter, write, open_entry(emitter, write, bucket), NUMBER(1));
}

static const struct type *check_lhist(struct checker *checker, struct node *call)
{
    uint64_t minimum = number_argument(call, 1, 0), maximum = number_argument(call, 2, 0);
    uint64_t step = number_argument(call, 3, 0);

    if (!step)
        return reject(checker, call, "lhist() step must be >= 1");
    if (minimum >= maximum || maximum > INT64_MAX)
        return reject(checker, call, "lhist() min must be less than max, and both fit an int64");
    if (step > maximum - minimum)
        return reject(checker, call, "lhist() step is too large for the given range");
    if ((maximum - minimum) / step > LHIST_BUCKET_LIMIT)
        return reject(checker, call, "lhist() too many buckets, must be <= %d (would need %llu)",
                      LHIST_BUCKET_LIMIT, (unsigned long long)((maximum - minimum) / step));
    return aggregation_type(checker, call, TYPE_LHIST);
}

static void shape_lhist(const struct node *call, struct script_map *map)
{
    map->minimum = (int64_t)number_argument(call, 1, 0);
    map->maximum = (int64_t)number_argument(call, 2, 0);
    map->step = (int64_t)number_argument(call, 3, 1);
    map->bucket_count = 2 + (uint32_t)((map->maximum - map->minimum) / map->step);
}

static void aggregate_lhist(struct emitter *emitter, const struct node *call,
                            struct map_write *write)
{
    const struct script_map *map = write->map;
    struct ir_function *function = emitter->function;
    ir_value value = emit_word(emitter, call->children[0]), bucket = ir_variable(function);
    ir_label done = ir_label_new(function);

    ir_assign(function, bucket, NUMBER(0));
    BRANCH(LESS, value, NUMBER(map->minimum), done);
    ir_assign(function, bucket, NUMBER(map->bucket_count - 1));
    BRANCH(GREATER_OR_EQUAL, value, NUMBER(map->maximum), done);
    ir_assign(
        function, bucket,
        COMPUTE(ADD,
                COMPUTE(DIVIDE, COMPUTE(SUBTRACT, value, NUMBER(map->minimum)), NUMBER(map->step)),
                NUMBER(1)));
    ir_place(function, done);
    add_to_entry(emitter, write, open_entry(emitter, write, bucket), NUMBER(1));
}

static size_t series_aggregation(const struct node *call)
{
    size_t i = SERIES_LAST;

    while (call->count > 3 && i < COUNT_OF(series_aggregations) &&
           strcmp(series_aggregations[i], text_argument(call, 3)) != 0)
        i++;
    return i;
}

static const struct type *check_tseries(struct checker *checker, struct node *call)
{
    const char *clock = checker->config->dummy_ts_map;

    if (!check_unstable(checker, call, checker->config->unstable_tseries))
        return NULL;
    if (!number_argument(call, 1, 0))
        return reject(checker, call, "tseries() interval_ns must be >= 1");
    if (number_argument(call, 2, 0) - 1 >= SERIES_INTERVAL_LIMIT - 1)
        return reject(checker, call, "tseries() num_intervals must be >= 1 and < %d",
                      SERIES_INTERVAL_LIMIT);
    if (series_aggregation(call) == COUNT_OF(series_aggregations))
        return reject(checker, call->children[3],
                      "tseries() aggregates by \"avg\", \"max\", \"min\" or \"sum\"");
    if (clock && !meaning(call)->operand) {
        meaning(call)->operand = node_new(checker->arena, NODE_MAP, call->span, NULL, 0);
        meaning(call)->operand->text = clock;
    }

    const struct type *time = clock ? check_value(checker, meaning(call)->operand) : NULL;

    if (time && time->kind != TYPE_INTEGER)
        return reject(checker, call, "%s must hold an integer to serve as the clock", clock);
    return aggregation_type(checker, call, TYPE_TSERIES);
}

static void shape_tseries(const struct node *call, struct script_map *map)
{
    map->interval = number_argument(call, 1, 1);
    map->bucket_count = (uint32_t)number_argument(call, 2, 1);
    map->aggregation = (enum series_aggregation)series_aggregation(call);
}

static void aggregate_tseries(struct emitter *emitter, const struct node *call,
                              struct map_write *write)
{
    const struct script_map *map = write->map;
    ir_value value = emit_word(emitter, call->children[0]);
    ir_value now = meaning(call)->operand ? emit_word(emitter, meaning(call)->operand)
                                          : emit_wall_time(emitter);
    ir_value epoch = COMPUTE(DIVIDE, now, NUMBER(map->interval));
    struct value entry =
        open_entry(emitter, write, COMPUTE(REMAINDER, epoch, NUMBER(map->bucket_count)));
    struct value count = word_of(entry, offsetof(struct tseries_value, count));
    struct value held_epoch = word_of(entry, offsetof(struct tseries_value, epoch));
    ir_label is_current = ir_label_new(emitter->function);

    BRANCH(EQUAL, load_word(emitter, held_epoch), epoch, is_current);
    zero_bytes(emitter, entry, 0, offsetof(struct tseries_value, epoch));
    store_word(emitter, held_epoch, epoch);
    ir_place(emitter->function, is_current);
    if (map->aggregation == SERIES_LAST) {
        store_word(emitter, word_of(entry, 0), value);
        store_word(emitter, count, now);
    } else if (map->aggregation == SERIES_MIN || map->aggregation == SERIES_MAX) {
        keep_extreme(emitter, entry, value, map->aggregation == SERIES_MIN);
    } else {
        add_to_entry(emitter, write, entry, value);
        add_to_entry(emitter, write, count, NUMBER(1));
    }
}

#define OF_A_NUMBER .parameters = {PARAMETER_NUMBER}, .check = check_plain

static const struct builtin builtins[] = {
    {.name = "count",
     .usage = "count()",
     .help = "How often it ran",
     .check = check_plain,
     .aggregate = aggregate_count},
    {.name = "sum",
     .usage = "sum(n)",
     .help = "The total",
     OF_A_NUMBER,
     .aggregate = aggregate_count},
    {.name = "avg",
     .usage = "avg(n)",
     .help = "The mean",
     OF_A_NUMBER,
     .aggregate = aggregate_count},
    {.name = "stats",
     .usage = "stats(n)",
     .help = "The count, mean and total",
     OF_A_NUMBER,
     .aggregate = aggregate_count},
    {.name = "min",
     .usage = "min(n)",
     .help = "The least",
     OF_A_NUMBER,
     .aggregate = aggregate_extreme},
    {.name = "max",
     .usage = "max(n)",
     .help = "The greatest",
     OF_A_NUMBER,
     .aggregate = aggregate_extreme},
    {.name = "hist",
     .usage = "hist(n[, bits])",
     .help = "A histogram with 2^bits buckets for each power of two; bits is 0 to 5",
     .parameters = {PARAMETER_NUMBER, PARAMETER_COUNT},
     .optional = 1,
     .check = check_hist,
     .shape = shape_hist,
     .aggregate = aggregate_hist},
    {.name = "lhist",
     .usage = "lhist(n, min, max, step)",
     .help = "A histogram of up to 1,000 equal buckets",
     .parameters = {PARAMETER_NUMBER, PARAMETER_COUNT, PARAMETER_COUNT, PARAMETER_COUNT},
     .check = check_lhist,
     .shape = shape_lhist,
     .aggregate = aggregate_lhist},
    {.name = "tseries",
     .usage = "tseries(n, interval, count[, \"how\"])",
     .help =
         "The last value in each of the latest intervals, or their `avg`, `max`, `min` or `sum`",
     .parameters = {PARAMETER_NUMBER, PARAMETER_COUNT, PARAMETER_COUNT, PARAMETER_TEXT},
     .optional = 1,
     .check = check_tseries,
     .shape = shape_tseries,
     .aggregate = aggregate_tseries},
    {0},
};

const struct builtin_group aggregation_builtins = {"Aggregations", builtins};
