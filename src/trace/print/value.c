#include "trace/print/value.h"

#include "base/reader.h"
#include "trace/print/words.h"

#include <arpa/inet.h>
#include <inttypes.h>

#define LOAD(type, bytes)                       \
    ({                                          \
        type loaded;                            \
        memcpy(&loaded, bytes, sizeof(loaded)); \
        loaded;                                 \
    })

void speller_deinit(struct speller *speller)
{
    host_names_deinit(&speller->names);
    buffer_deinit(&speller->scratch);
}

uint64_t divide(uint64_t number, uint64_t divisor, bool is_signed)
{
    if (divisor <= 1)
        return number;
    return is_signed && (int64_t)number < 0 ? -(-number / divisor) : number / divisor;
}

uint64_t value_number(struct value value)
{
    bool is_signed = value.type->is_signed;

    if (value.type->kind == TYPE_AVG || value.type->kind == TYPE_STATS) {
        struct aggregate_value mean = LOAD(struct aggregate_value, value.bytes);

        return mean.count ? divide(mean.value, mean.count, is_signed) : 0;
    }
    if (value.type->kind == TYPE_BOOL)
        return *value.bytes != 0;
    switch (value.type->size) {
    case 1:
        return is_signed ? (uint64_t)LOAD(int8_t, value.bytes) : *value.bytes;
    case 2:
        return is_signed ? (uint64_t)LOAD(int16_t, value.bytes) : LOAD(uint16_t, value.bytes);
    case 4:
        return is_signed ? (uint64_t)LOAD(int32_t, value.bytes) : LOAD(uint32_t, value.bytes);
    default:
        return LOAD(uint64_t, value.bytes);
    }
}

static void append_number(struct buffer *out, uint64_t number, bool is_signed, struct style style)
{
    (style.is_json ? append_json_integer : append_integer)(out, number, is_signed);
}

static const char *enumerator_name(const struct type *type, uint64_t number)
{
    uint64_t mask = type->size < 8 ? (UINT64_C(1) << type->size * 8) - 1 : UINT64_MAX;

    for (size_t i = 0; i < type->enumerator_count; i++)
        if (((type->enumerators[i].value ^ number) & mask) == 0)
            return type->enumerators[i].name;
    return NULL;
}

static void append_scalar(struct buffer *out, const struct type *type, uint64_t number,
                          struct style style)
{
    const char *name = style.is_json ? NULL : enumerator_name(type, number);

    if (type->kind == TYPE_BOOL)
        buffer_append_string(out, number ? "true" : "false");
    else if (name)
        buffer_append_string(out, name);
    else if (type->kind == TYPE_POINTER && !style.is_json)
        buffer_printf(out, "0x%" PRIx64, number);
    else if (type->kind == TYPE_POINTER || type->enumerator_count)
        append_number(out, number, type->is_signed, style);
    else
        append_number(out, divide(number, style.divisor, type->is_signed), type->is_signed, style);
}

/* Never negative, whatever its type: scripts written for bpftrace count on that. */
static uint64_t bitfield_number(const uint8_t *bytes, const struct field *field)
{
    uint64_t number = 0;

    for (unsigned i = 0; i < field->bit_size && i < 64; i++) {
        unsigned bit = field->bit_offset + i;

        number |= (uint64_t)(bytes[bit / 8] >> bit % 8 & 1) << i;
    }
    return number;
}

static void append_label(struct buffer *out, const char *name, bool is_first, struct style style)
{
    if (style.is_json) {
        buffer_append_string(out, is_first ? "{" : ", ");
        append_json_string(out, name, strlen(name));
        buffer_append_string(out, ": ");
    } else {
        buffer_append_string(out, is_first ? "{ ." : ", .");
        buffer_append_string(out, name);
        buffer_append_string(out, " = ");
    }
}

static void append_record(struct speller *speller, struct buffer *out, struct value value,
                          struct style style)
{
    const struct members *members = type_members(value.type);

    for (size_t i = 0; i < members->count; i++) {
        const struct field *field = &members->fields[i];
        struct value member = value_member(value, field);

        append_label(out, field->name ? field->name : "", i == 0, style);
        if (field->bit_size)
            append_scalar(out, field->type, bitfield_number(member.bytes, field), style);
        else
            append_value(speller, out, member, style);
    }
    if (members->count == 0)
        buffer_append_string(out, "{}");
    else
        buffer_append_string(out, style.is_json ? "}" : " }");
}

static void append_stats(struct buffer *out, struct value value, struct style style)
{
    struct aggregate_value stats = LOAD(struct aggregate_value, value.bytes);

    append_label(out, "count", true, style);
    append_number(out, stats.count, false, style);
    append_label(out, "average", false, style);
    append_scalar(out, value.type, value_number(value), style);
    append_label(out, "total", false, style);
    append_number(out, stats.value, value.type->is_signed, style);
    buffer_append_string(out, style.is_json ? "}" : " }");
}

static void append_tuple_members(struct speller *speller, struct buffer *out, struct value value,
                                 struct style style)
{
    const struct members *members = type_members(value.type);

    for (size_t i = 0; i < members->count; i++) {
        if (i > 0)
            buffer_append_string(out, style.is_json ? "," : ", ");
        append_value(speller, out, value_member(value, &members->fields[i]), style);
    }
}

static void append_array(struct speller *speller, struct buffer *out, struct value value,
                         struct style style)
{
    const struct type *element = value.type->element;

    buffer_append_byte(out, '[');
    for (size_t i = 0; i < value.type->length; i++) {
        if (i > 0)
            buffer_append_byte(out, ',');
        append_value(speller, out, (struct value){element, value.bytes + i * element->size}, style);
    }
    buffer_append_byte(out, ']');
}

static struct reader buffer_content(struct value value)
{
    uint32_t length = LOAD(uint32_t, value.bytes);
    size_t capacity = value.type->size - sizeof(length);

    return reader_of(value.bytes + sizeof(length), length < capacity ? length : capacity, false);
}

void append_buffer(struct buffer *out, struct value value, char variant)
{
    struct reader content = buffer_content(value);

    while (reader_left(&content)) {
        uint8_t byte = reader_u8(&content);

        if (!variant && byte >= ' ' && byte <= '~') {
            buffer_append_byte(out, byte);
            continue;
        }
        if (variant != 'h')
            buffer_append_string(out, "\\x");
        buffer_append_hex(out, &byte, 1);
        if (variant == 'h' && reader_left(&content))
            buffer_append_byte(out, ' ');
    }
}

static void append_json_buffer(struct buffer *out, struct value value)
{
    struct reader content = buffer_content(value);

    buffer_append_byte(out, '[');
    while (reader_left(&content)) {
        append_integer(out, (uint64_t)(int8_t)reader_u8(&content), true);
        if (reader_left(&content))
            buffer_append_byte(out, ',');
    }
    buffer_append_byte(out, ']');
}

static void spell_string(const struct speller *speller, struct buffer *out, struct value value)
{
    size_t length = strnlen((const char *)value.bytes, value.type->size);
    const char *trailer = speller->plan->config.str_trunc_trailer;

    buffer_append(out, value.bytes, length);
    if (length == value.type->size && length > 0 && !value.type->is_raw && trailer)
        buffer_append_string(out, trailer);
}

static void spell_inet(struct buffer *out, const uint8_t *bytes)
{
    uint64_t family = LOAD(uint64_t, bytes);
    struct in6_addr address = LOAD(struct in6_addr, bytes + sizeof(family));
    char text[INET6_ADDRSTRLEN];

    if ((family == AF_INET || family == AF_INET6) &&
        inet_ntop((int)family, &address, text, sizeof(text)))
        buffer_append_string(out, text);
}

static void spell_stack(struct speller *speller, struct buffer *out, struct value value)
{
    static const char *const indentations[] = {[STACK_BPFTRACE] = "        ",
                                               [STACK_PERF] = "\t",
                                               [STACK_RAW] = "",
                                               [STACK_BUILD_ID] = ""};
    struct stack_lines lines =
        stacks_describe(speller->stacks, value.type, LOAD(uint64_t, value.bytes));

    buffer_append_byte(out, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        buffer_append_string(out, indentations[value.type->stack_mode]);
        buffer_append_string(out, lines.items[i]);
        buffer_append_byte(out, '\n');
    }
}

/* NULL for an index that the compiler never gave out, as after zero() or a cast. */
static const char *plan_text(const struct plan *plan, uint64_t index)
{
    return index < plan->text_count ? plan->texts[index] : NULL;
}

static void spell_timestamp(struct speller *speller, struct buffer *out, const uint8_t *bytes)
{
    struct timestamp_value time = LOAD(struct timestamp_value, bytes);
    const char *format = plan_text(speller->plan, time.format);

    if (format && time.clock <= CLOCK_KIND_TAI)
        host_append_fine_time(&speller->names, out, format,
                              host_wall_time(&speller->names, time.clock, time.nanoseconds));
    else
        buffer_append_string(out, "(?)");
}

static void spell_cgroup_path(struct speller *speller, struct buffer *out, const uint8_t *bytes)
{
    struct cgroup_path_value cgroup = LOAD(struct cgroup_path_value, bytes);
    const char *filter = plan_text(speller->plan, cgroup.filter);

    buffer_append_string(out, filter ? host_cgroup_paths(&speller->names, cgroup, filter) : "(?)");
}

/* The kinds that are strings in JSON, with nothing escaped. */
static void spell(struct speller *speller, struct buffer *out, struct value value)
{
    const uint8_t *bytes = value.bytes;

    switch (value.type->kind) {
    case TYPE_STRING:
        spell_string(speller, out, value);
        break;
    case TYPE_INET:
        spell_inet(out, bytes);
        break;
    case TYPE_MAC_ADDRESS:
        buffer_printf(out, "%02X:%02X:%02X:%02X:%02X:%02X", bytes[0], bytes[1], bytes[2], bytes[3],
                      bytes[4], bytes[5]);
        break;
    case TYPE_KSYM:
        stacks_append_kernel_symbol(speller->stacks, LOAD(uint64_t, bytes), out);
        break;
    case TYPE_USYM:
        stacks_append_user_symbol(speller->stacks, LOAD(struct usym_value, bytes), out);
        break;
    case TYPE_USERNAME:
        buffer_append_string(out, host_user_name(&speller->names, LOAD(uint64_t, bytes)));
        break;
    case TYPE_TIMESTAMP:
        spell_timestamp(speller, out, bytes);
        break;
    case TYPE_CGROUP_PATH:
        spell_cgroup_path(speller, out, bytes);
        break;
    default:
        spell_stack(speller, out, value);
    }
}

static void append_spelled(struct speller *speller, struct buffer *out, struct value value,
                           struct style style)
{
    bool is_scripts_own = value.type->is_literal || value.type->kind == TYPE_TIMESTAMP;
    struct buffer *text = &speller->scratch;

    if (!style.is_json && (!style.escapes_controls || is_scripts_own)) {
        spell(speller, out, value);
        return;
    }
    text->size = 0;
    spell(speller, text, value);
    (style.is_json ? append_json_string : append_inert)(out, buffer_string(text), text->size);
}

void append_value(struct speller *speller, struct buffer *out, struct value value,
                  struct style style)
{
    switch (value.type->kind) {
    case TYPE_VOID:
        buffer_append_string(out, "null");
        break;
    case TYPE_ARRAY:
        append_array(speller, out, value, style);
        break;
    case TYPE_STRUCT:
    case TYPE_RECORD:
        append_record(speller, out, value, style);
        break;
    case TYPE_TUPLE:
        buffer_append_byte(out, style.is_json ? '[' : '(');
        append_tuple_members(speller, out, value, style);
        buffer_append_byte(out, style.is_json ? ']' : ')');
        break;
    case TYPE_BUFFER:
        if (style.is_json)
            append_json_buffer(out, value);
        else
            append_buffer(out, value, 0);
        break;
    case TYPE_STATS:
        append_stats(out, value, style);
        break;
    default:
        if (value.type->kind <= TYPE_POINTER || type_is_aggregation(value.type))
            append_scalar(out, value.type, value_number(value), style);
        else
            append_spelled(speller, out, value, style);
    }
}

/* bpftrace's JSON has a key's text with every space taken out. */
static void quote_key(struct speller *speller, struct buffer *out, size_t start)
{
    struct buffer *text = &speller->scratch;

    text->size = 0;
    for (size_t i = start; i < out->size; i++)
        if (out->data[i] != ' ')
            buffer_append_byte(text, out->data[i]);
    out->size = start;
    append_json_string(out, buffer_string(text), text->size);
}

void append_key(struct speller *speller, struct buffer *out, struct value key, struct style style)
{
    struct style as_text = {.escapes_controls = style.escapes_controls && !style.is_json};
    size_t start = out->size;

    if (key.type->kind == TYPE_TUPLE)
        append_tuple_members(speller, out, key, as_text);
    else
        append_value(speller, out, key, as_text);
    if (style.is_json)
        quote_key(speller, out, start);
}
