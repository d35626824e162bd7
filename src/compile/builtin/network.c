/* Builtins for addresses, sockets and packets. */
#include "compile/builtin/builtin.h"

#include <arpa/inet.h>

enum {
    IPV4_SIZE = 4,
    IPV6_SIZE = 16
};

static const struct type *check_ntop(struct checker *checker, struct node *call)
{
    const struct type *address = call->children[call->count - 1]->type;

    if (call->count == 2 && !is_number(call->children[0]->type))
        return reject(checker, call->children[0], "ntop() expects an address family first");
    if (address->kind != TYPE_INTEGER &&
        (is_word(address) || (address->size != IPV4_SIZE && address->size != IPV6_SIZE)))
        return reject(checker, call,
                      "ntop() expects an integer, or an array of 4 or 16 bytes (%s provided)",
                      NAME_OF(address));
    return type_simple(TYPE_INET);
}

static struct value emit_ntop(struct emitter *emitter, const struct node *call)
{
    const struct node *address = call->children[call->count - 1];
    uint32_t size = is_word(address->type) ? IPV4_SIZE : address->type->size;
    struct value place = result_place(emitter, call),
                 bytes = part_of(place, 8, type_integer(4, false));

    store_word(emitter, part_of(place, 0, uint64_type()),
               call->count == 2 ? emit_word(emitter, call->children[0])
                                : NUMBER(size == IPV4_SIZE ? AF_INET : AF_INET6));
    if (is_word(address->type))
        store_word(emitter, bytes, emit_word(emitter, address));
    else
        copy_bytes(emitter, bytes, emit(emitter, address), size);
    zero_bytes(emitter, bytes, size, IPV6_SIZE);
    return place;
}

static uint32_t parse_address(const char *text, char *bytes)
{
    return inet_pton(AF_INET, text, bytes) == 1    ? IPV4_SIZE
           : inet_pton(AF_INET6, text, bytes) == 1 ? IPV6_SIZE
                                                   : 0;
}

static const struct type *check_pton(struct checker *checker, struct node *call)
{
    char bytes[IPV6_SIZE];
    uint32_t size = parse_address(text_argument(call, 0), bytes);

    if (!size)
        return reject(checker, call, "pton() expects a valid IPv4/IPv6 address, got %s",
                      text_argument(call, 0));
    return type_array(checker->arena, type_integer(1, false), size);
}

static struct value emit_pton(struct emitter *emitter, const struct node *call)
{
    char bytes[IPV6_SIZE];
    struct value place = result_place(emitter, call);

    copy_bytes(emitter, place, (struct value){.kind = VALUE_TEXT, .text = bytes},
               parse_address(text_argument(call, 0), bytes));
    return place;
}

static const struct type *check_macaddr(struct checker *checker, struct node *call)
{
    const struct type *type = type_simple(TYPE_MAC_ADDRESS), *source = call->children[0]->type;

    if (!is_word(source) && source->size < type->size)
        return reject(checker, call,
                      "macaddr() expects a pointer, or an array of 6 bytes (%s provided)",
                      NAME_OF(source));
    return type;
}

static struct value emit_macaddr(struct emitter *emitter, const struct node *call)
{
    struct value source = emit_target(emitter, call->children[0]),
                 place = result_place(emitter, call);

    copy_bytes(emitter, place, source, call->type->size);
    return place;
}

static const struct type *check_bswap(struct checker *checker, struct node *call)
{
    (void)checker;
    return type_integer(call->children[0]->type->size, false);
}

static ir_value compute_bswap(struct emitter *emitter, const struct node *call)
{
    unsigned size = call->type->size;
    ir_value bytes =
        ir_extend(emitter->function, emit_word(emitter, call->children[0]), size, false);

    return size == 1 ? bytes : ir_swap_bytes(emitter->function, bytes, size);
}

static const struct type *check_socket_cookie(struct checker *checker, struct node *call)
{
    return check_kernel_object(checker, call->children[0], "struct sock") ? uint64_type() : NULL;
}

static ir_value compute_socket_cookie(struct emitter *emitter, const struct node *call)
{
    ir_value cookie = ir_variable(emitter->function);
    ir_label done = ir_label_new(emitter->function);

    ir_assign(emitter->function, cookie, NUMBER(0));

    ir_value socket = emit_kernel_object(emitter, call->children[0], done);

    ir_assign(emitter->function, cookie, HELPER(get_socket_cookie, socket));
    ir_place(emitter->function, done);
    return cookie;
}

static const struct type *check_skboutput(struct checker *checker, struct node *call)
{
    return check_kernel_object(checker, call->children[1], "struct sk_buff")
               ? type_integer(4, false)
               : NULL;
}

static ir_value compute_skboutput(struct emitter *emitter, const struct node *call)
{
    const struct type *word = uint64_type();
    const struct field fields[] = {{.type = word}, {.type = word}, {.type = word}};
    struct action action = {
        .kind = ACTION_PACKET,
        .text = text_argument(call, 0),
        .payload = type_compound(emitter->arena, TYPE_TUPLE, fields, COUNT_OF(fields))};
    ir_value length = ir_extend(emitter->function, emit_word(emitter, call->children[2]), 4, false);
    ir_value skip = emit_word(emitter, call->children[3]), result = ir_variable(emitter->function);
    ir_label done = ir_label_new(emitter->function);

    ir_assign(emitter->function, result, NUMBER(-1));

    ir_value packet = emit_kernel_object(emitter, call->children[1], done);
    struct value payload = begin_event(emitter, action);

    store_word(emitter, part_of(payload, 0, word), HELPER(ktime_get_boot_ns, 0));
    store_word(emitter, part_of(payload, 8, word), length);
    store_word(emitter, part_of(payload, 16, word), skip);
    payload.offset -= 8;
    ir_assign(
        emitter->function, result,
        HELPER(skb_output, packet, ir_map(emitter->function, MAP_PACKETS),
               COMPUTE(OR, COMPUTE(SHIFT_LEFT, length, NUMBER(32)), NUMBER(BPF_F_CURRENT_CPU)),
               pointer_to(emitter, payload), NUMBER(8 + action.payload->size)));
    ir_place(emitter->function, done);
    return ir_extend(emitter->function, result, 4, false);
}

#define TYPED_PROBES (PROBES(FENTRY) | PROBES(FEXIT) | PROBES(ITERATOR) | PROBES(RAW_TRACEPOINT))

static const struct builtin builtins[] = {
    {.name = "ntop",
     .usage = "ntop([family, ]address)",
     .help = "An IPv4 or IPv6 address, printed as text",
     .parameters = {PARAMETER_ADDRESS, PARAMETER_ADDRESS},
     .optional = 1,
     .check = check_ntop,
     .emit = emit_ntop},
    {.name = "pton",
     .usage = "pton(\"address\")",
     .help = "The 4 or 16 bytes of an address",
     .parameters = {PARAMETER_TEXT},
     .check = check_pton,
     .emit = emit_pton},
    {.name = "macaddr",
     .usage = "macaddr(bytes)",
     .help = "A MAC address, printed as text",
     .parameters = {PARAMETER_ADDRESS},
     .check = check_macaddr,
     .emit = emit_macaddr},
    {.name = "bswap",
     .usage = "bswap(n)",
     .help = "The integer with its bytes reversed",
     .parameters = {PARAMETER_NUMBER},
     .check = check_bswap,
     .compute = compute_bswap},
    {.name = "socket_cookie",
     .usage = "socket_cookie(sock)",
     .help = "A number that only this socket has",
     .parameters = {PARAMETER_NUMBER},
     .probes = TYPED_PROBES,
     .check = check_socket_cookie,
     .compute = compute_socket_cookie},
    {.name = "skboutput",
     .usage = "skboutput(\"file\", skb, length, offset)",
     .help = "Adds a packet to a pcap file, and gives 0 if it could",
     .parameters = {PARAMETER_TEXT, PARAMETER_NUMBER, PARAMETER_NUMBER, PARAMETER_NUMBER},
     .acts = true,
     .probes = TYPED_PROBES,
     .check = check_skboutput,
     .compute = compute_skboutput},
    {0},
};

const struct builtin_group network_builtins = {"Networking", builtins};
