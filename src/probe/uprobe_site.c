#include "probe/uprobe_site.h"

#include "arch/code_scan.h"

#include <inttypes.h>

void uprobe_site_object(struct probe_search *search, struct user_site *site, const char *danger)
{
    if (search->machine->options->allows_unsafe)
        machine_warn(search->machine, "%s", danger);
    else
        site->refusal = arena_printf(search->arena,
                                     "%s\nUse --unsafe to force attachment. WARNING: This option "
                                     "could lead to data corruption in the target process.",
                                     danger);
}

static void check_boundary(struct probe_search *search, const struct binary_symbol *function,
                           struct user_site *site)
{
    enum instruction_boundary boundary = BOUNDARY_UNKNOWN;
    SCOPED_BUFFER(bytes);

    if (binary_read_code(site->binary, function, &bytes))
        boundary = code_check_boundary(
            &(struct code){bytes.data, bytes.size, function->address, false}, site->address);
    if (boundary == AT_BOUNDARY)
        return;

    SCOPED_FREE char *danger =
        xasprintf("%s: %s:%s+%" PRIu64,
                  boundary == INSIDE_INSTRUCTION ? "Could not add uprobe into middle of instruction"
                                                 : "Failed to check if uprobe is in proper place",
                  site->binary->name, function->name, site->address - function->address);

    uprobe_site_object(search, site, danger);
}

struct user_site *uprobe_site_in(struct probe_search *search, struct binary *binary,
                                 const struct binary_symbol *function, uint64_t offset)
{
    struct user_site *site = user_site_new(search->arena, binary, function->address + offset);

    site->is_inside_function = offset != 0;
    if (!offset)
        return site;
    if (search->provider->is_return)
        site->refusal = arena_printf(
            search->arena,
            "uretprobes cannot be attached at function offset. (address resolved to: %s+%" PRIu64
            ")",
            function->name, offset);
    else if (offset >= function->size)
        site->refusal = arena_printf(
            search->arena, "Offset outside the function bounds ('%s' size is %" PRIu64 ")",
            function->name, function->size);
    else
        check_boundary(search, function, site);
    return site;
}

struct user_site *uprobe_site_outside_functions(struct probe_search *search, struct binary *binary,
                                                uint64_t address)
{
    struct user_site *site = user_site_new(search->arena, binary, address);

    if (!search->machine->options->allows_unsafe) {
        site->refusal = arena_printf(search->arena, "Could not resolve address: %s:0x%" PRIx64,
                                     binary->name, address);
        return site;
    }
    machine_warn(search->machine,
                 "Could not determine instruction boundary for %s:0x%" PRIx64
                 " (binary appears stripped). Misaligned probes can lead to tracee crashes!",
                 binary->name, address);
    if (TAKE(site->refusal))
        site->offset = address;
    return site;
}

struct choices {
    const struct binary *binary;
    struct map *addresses;
};

static void note_choice(void *context, uint64_t address)
{
    struct choices *choices = context;

    if (address != MAP_NO_KEY && binary_is_code(choices->binary, address))
        map_insert(choices->addresses, address);
}

void uprobe_find_implementations(const struct binary *binary, const struct binary_symbol *resolver,
                                 struct map *addresses)
{
    SCOPED_BUFFER(bytes);

    if (binary_read_code(binary, resolver, &bytes))
        code_each_address_taken(&(struct code){bytes.data, bytes.size, resolver->address, false},
                                binary_is_relocated(binary), note_choice,
                                &(struct choices){binary, addresses});
}
