/* Builtins that read and compare strings and bytes. */
#include "compile/builtin/builtin.h"

enum {
    /* Below this max_strlen, a string may fill its size, and is then shown as cut short. */
    FULL_STRING_LIMIT = 1024
};

/* The text that `$1`, `$1 + 2` or a string literal stands for, or NULL. */
static const char *known_text(const struct checker *checker, const struct node *node)
{
    const char *text = parameter_text(checker, node);

    if (!text && node->kind == NODE_BINARY && node->operator== OPERATOR_ADD) {
        const struct node *skip = literal_of(node->children[1], NODE_INTEGER);

        text = skip ? parameter_text(checker, node->children[0]) : NULL;
        if (text)
            text += skip->number < strlen(text) ? skip->number : strlen(text);
    }
    return !text && literal_of(node, NODE_STRING) ? resolved(node)->text : text;
}

/* A copy of such a string is no larger, or `$s = str($s)` would grow without end. */
static bool ends_with_its_type(const struct type *type)
{
    return type->kind == TYPE_STRING && !type->is_raw && type->size;
}

static const struct type *check_str(struct checker *checker, struct node *call)
{
    const struct node *limit = call->count > 1 ? literal_of(call->children[1], NODE_INTEGER) : NULL;
    const struct type *source = call->children[0]->type;
    const char *text = known_text(checker, call->children[0]);
    uint64_t size = checker->config->max_strlen;

    if (limit && limit->is_negative)
        return reject(checker, call, "str() cannot use a negative length");
    if (text && (limit || call->count == 1))
        return fold_string(
            checker, call,
            arena_strndup(checker->arena, text, strnlen(text, limit ? limit->number : SIZE_MAX)));
    if (ends_with_its_type(source) && source->size < size)
        size = source->size;
    if (limit && limit->number > checker->config->max_strlen)
        warn(checker, call,
             "length param (%llu) is too long and will be shortened to %llu bytes (see "
             "BPFTRACE_MAX_STRLEN)",
             (unsigned long long)limit->number, (unsigned long long)checker->config->max_strlen);
    if (limit && limit->number < size)
        size = limit->number + 1;
    return type_string(checker->arena, (uint32_t)size);
}

static struct value emit_str(struct emitter *emitter, const struct node *call)
{
    uint64_t longest = emitter->checker->config->max_strlen;
    uint32_t size = call->type->size;
    const struct type *given = call->children[0]->type;
    bool may_fill = size == longest ? longest < FULL_STRING_LIMIT
                                    : ends_with_its_type(given) && size == given->size;
    struct value source = emit_target(emitter, call->children[0]);
    uint64_t limit = size + may_fill;

    /* Ours end with their type. A char array in a C struct may run on. */
    if (source.kind != VALUE_REMOTE && source.kind != VALUE_CONTEXT && source.type->size < limit)
        limit = source.type->size + 1;

    ir_value length = call->count > 1 ? emit_word(emitter, call->children[1]) : NUMBER(limit);
    struct value place =
        may_fill ? allocate(emitter, call->type, size + 1) : result_place(emitter, call);

    zero_bytes(emitter, place, 0, size + may_fill);
    read_string(emitter, place, source, at_most(emitter, length, limit));
    return place;
}

static const struct type *check_buf(struct checker *checker, struct node *call)
{
    const struct node *length =
        call->count > 1 ? literal_of(call->children[1], NODE_INTEGER) : NULL;
    const struct type *source = call->children[0]->type;
    uint64_t longest = checker->config->max_strlen;
    uint64_t capacity = longest > sizeof(uint32_t) ? longest - sizeof(uint32_t) : 1;
    uint64_t wanted = length ? length->number : call->count == 1 ? source->size : capacity;

    if (call->count == 1 && is_word(source))
        return reject(checker, call, "buf() expects a length argument for non-array type %s",
                      NAME_OF(source));
    if (length && length->is_negative)
        return reject(checker, call, "buf() cannot use a negative length");
    if (wanted > capacity)
        warn(checker, call,
             "buf() length is too long and will be shortened to %llu bytes (see "
             "BPFTRACE_MAX_STRLEN)",
             (unsigned long long)capacity);
    return type_buffer(checker->arena, (uint32_t)(wanted < capacity ? wanted : capacity));
}

static struct value emit_buf(struct emitter *emitter, const struct node *call)
{
    uint32_t capacity = call->type->size - (uint32_t)sizeof(uint32_t);
    struct value source = emit_target(emitter, call->children[0]);
    ir_value length = call->count > 1 ? emit_word(emitter, call->children[1]) : NUMBER(capacity);
    struct value place = allocate(emitter, call->type, call->type->size + 1);

    zero_bytes(emitter, place, 0, call->type->size);
    length = at_most(emitter, length, capacity);
    store_word(emitter, part_of(place, 0, type_integer(4, false)), length);
    read_bytes(emitter, part_of(place, sizeof(uint32_t), NULL), source, length);
    return place;
}

static ir_value compute_strlen(struct emitter *emitter, const struct node *call)
{
    const struct type *type = call->children[0]->type;
    uint32_t size =
        is_word(type) || !type->size ? (uint32_t)emitter->checker->config->max_strlen : type->size;
    struct value source = emit_target(emitter, call->children[0]);
    ir_value with_end =
        read_string(emitter, allocate(emitter, NULL, size + 1), source, NUMBER(size + 1));
    ir_value length = COMPUTE(SUBTRACT, with_end, NUMBER(1));

    /* 0 where it could not be read. */
    return COMPUTE(AND, length,
                   COMPUTE(XOR, COMPUTE(SIGNED_SHIFT_RIGHT, length, NUMBER(63)), NUMBER(-1)));
}

static ir_value compute_strncmp(struct emitter *emitter, const struct node *call)
{
    struct value left = emit(emitter, call->children[0]), right = emit(emitter, call->children[1]);
    ir_label differ = ir_label_new(emitter->function);

    compare_strings(emitter, left, right, number_argument(call, 2, 0), differ);
    return COMPUTE(XOR, unless_jumped(emitter, differ), NUMBER(1));
}

bool check_kernel_object(struct checker *checker, const struct node *argument, const char *name)
{
    const struct type *type = argument->type->element ? argument->type->element : argument->type;

    checker->instance->needs_trusted_pointers = true;
    if (!type->name || strcmp(type->name, name) != 0)
        return reject(checker, argument, "Expected a %s or a pointer to one (%s provided)", name,
                      NAME_OF(argument->type));
    if (!argument->type->is_trusted)
        return reject_with(
            checker, argument,
            error_hint(error_new("The kernel cannot tell that this is a %s", name),
                       "reach it through fields of args, retval, ctx or curtask, not "
                       "through a map, a cast, or a variable from outside a loop"));
    return true;
}

ir_value emit_kernel_object(struct emitter *emitter, const struct node *argument, ir_label missing)
{
    struct value object = emit(emitter, argument);

    BRANCH(EQUAL, object.word, NUMBER(0), missing);
    return pointer_to(emitter, object);
}

static const struct type *check_path(struct checker *checker, struct node *call)
{
    uint64_t size = number_argument(call, 1, checker->config->max_strlen);

    if (!size || size > VALUE_SIZE_LIMIT)
        return reject(checker, call, "path() needs a size from 1 to %d", VALUE_SIZE_LIMIT);
    if (!check_kernel_object(checker, call->children[0], "struct path"))
        return NULL;

    /* The helper builds the path at the end of its buffer, and leaves that there. */
    struct type *type = type_variant(checker->arena, type_string(checker->arena, (uint32_t)size));

    type->is_raw = true;
    return type;
}

static struct value emit_path(struct emitter *emitter, const struct node *call)
{
    struct value place = result_place(emitter, call);
    ir_label done = ir_label_new(emitter->function);

    zero_bytes(emitter, place, 0, call->type->size);

    ir_value path = emit_kernel_object(emitter, call->children[0], done);
    ir_value result = HELPER(d_path, path, pointer_to(emitter, place), NUMBER(call->type->size));

    if (emitter->checker->options->reports_failed_reads)
        report_failure(emitter, "d_path", result);
    ir_place(emitter->function, done);
    return place;
}

static const struct type *check_space(struct checker *checker, struct node *call)
{
    struct type *type = type_variant(checker->arena, call->children[0]->type);

    if (type->kind == TYPE_INTEGER && type->size < 8)
        *type = *uint64_type();
    type->space = is_call_of(call, "kptr") ? SPACE_KERNEL : SPACE_USER;
    return type;
}

static struct value emit_space(struct emitter *emitter, const struct node *call)
{
    struct value value = part_of(emit(emitter, call->children[0]), 0, call->type);

    value.space = call->type->space;
    return value;
}

static const struct builtin builtins[] = {
    {.name = "str",
     .usage = "str(pointer[, size])",
     .help = "Reads a string of up to `size` or max_strlen bytes, counting its terminator",
     .parameters = {PARAMETER_ADDRESS, PARAMETER_NUMBER},
     .optional = 1,
     .check = check_str,
     .emit = emit_str},
    {.name = "buf",
     .usage = "buf(pointer[, length])",
     .help = "Reads bytes; an array needs no length",
     .parameters = {PARAMETER_ADDRESS, PARAMETER_NUMBER},
     .optional = 1,
     .check = check_buf,
     .emit = emit_buf},
    {.name = "path",
     .usage = "path(path[, size])",
     .help = "The full name of a `struct path`, in the functions where the kernel allows it",
     .parameters = {PARAMETER_ANY, PARAMETER_COUNT},
     .optional = 1,
     .probes = PROBES(FENTRY) | PROBES(FEXIT) | PROBES(ITERATOR),
     .check = check_path,
     .emit = emit_path},
    {.name = "strlen",
     .usage = "strlen(string)",
     .help = "Its length, without the terminator",
     .parameters = {PARAMETER_ADDRESS},
     .result = RESULT_UINT64,
     .compute = compute_strlen},
    {.name = "strcap",
     .usage = "strcap(string)",
     .help = "Its capacity; for a pointer, its length",
     .script =
         "macro strcap(text) {"
         "  if comptime (is_ptr(text)) { strlen(text) } else { assert_str(text); sizeof(text) }"
         "}"},
    {.name = "strncmp",
     .usage = "strncmp(a, b, length)",
     .help = "0 if the strings start alike, else 1",
     .parameters = {PARAMETER_STRING, PARAMETER_STRING, PARAMETER_COUNT},
     .result = RESULT_UINT64,
     .compute = compute_strncmp},
    {.name = "strstr",
     .usage = "strstr(text, part)",
     .help = "Where the part first occurs, or -1",
     .script = "macro strstr(text, part) {"
               "  assert_str(text);"
               "  assert_str(part);"
               "  let $text = if comptime (is_str(text)) { text } else { str(text) };"
               "  let $part = if comptime (is_str(part)) { part } else { str(part) };"
               "  let $length = (int64)strlen($part);"
               "  let $last = (int64)strlen($text) - $length;"
               "  let $at = (int64)0;"
               "  let $matched = (int64)0;"
               "  while ($matched < $length && $at <= $last) {"
               "    if ($text[$at + $matched] == $part[$matched]) { $matched++; }"
               "    else { $at++; $matched = 0; }"
               "  }"
               "  $matched == $length ? $at : -1"
               "}"},
    {.name = "strcontains",
     .usage = "strcontains(text, part)",
     .help = "Whether it occurs",
     .script = "macro strcontains(text, part) { strstr(text, part) >= 0 }"},
    {.name = "memcmp",
     .usage = "memcmp(a, b, count)",
     .help = "The difference between the first bytes of two values that differ, or 0",
     .script = "macro memcmp(a, b, count) {"
               "  let $a = a;"
               "  let $b = b;"
               "  let $difference = (int32)0;"
               "  for ($i : 0..(uint64)count) {"
               "    $difference = (int32)(((uint8 *)&$a)[$i] - ((uint8 *)&$b)[$i]);"
               "    if ($difference != 0) { break; }"
               "  }"
               "  $difference"
               "}"},
    {.name = "kptr",
     .usage = "kptr(pointer)",
     .help = "The same pointer, read only as a kernel address",
     .parameters = {PARAMETER_ADDRESS},
     .check = check_space,
     .emit = emit_space},
    {.name = "uptr",
     .usage = "uptr(pointer)",
     .help = "The same pointer, read only as a user address",
     .parameters = {PARAMETER_ADDRESS},
     .check = check_space,
     .emit = emit_space},
    {.name = "is_err",
     .usage = "is_err(pointer)",
     .help = "Whether it is one of the kernel's error codes",
     .script = "macro is_err(pointer) { (uint64)pointer >= (uint64)-4095 }"},
    {0},
};

const struct builtin_group string_builtins = {"Strings and memory", builtins};
