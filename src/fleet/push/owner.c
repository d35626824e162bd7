#include "fleet/push/owner.h"

#include "base/buffer.h"
#include "base/text.h"
#include "base/vector.h"

#include <ctype.h>

enum {
    ID_LENGTH = 64
};

static const char HEX_DIGITS[] = "0123456789abcdef";

void owner_deinit(struct owner *owner)
{
    free(TAKE(owner->container));
    free(TAKE(owner->unit));
}

struct owner owner_copy(const struct owner *owner)
{
    return (struct owner){owner->container ? xstrdup(owner->container) : NULL,
                          owner->unit ? xstrdup(owner->unit) : NULL};
}

/* What lies between the two, for the caller to free. NULL unless the name has both, and more. */
static char *between(const char *name, const char *prefix, const char *suffix)
{
    size_t ends = strlen(prefix) + strlen(suffix);

    if (strlen(name) <= ends || !text_starts_with(name, prefix) || !text_ends_with(name, suffix))
        return NULL;
    return xasprintf("%.*s", (int)(strlen(name) - ends), name + strlen(prefix));
}

/* "ID", "docker-ID.scope", "crio-ID" or "pod.slice:cri-containerd:ID". A monitor, as in
 * "libpod-conmon-ID.scope", runs beside its container. */
static char *id_in(const char *name)
{
    size_t end = strlen(name) - (text_ends_with(name, ".scope") ? strlen(".scope") : 0);

    if (end < ID_LENGTH || strstr(name, "conmon-"))
        return NULL;

    const char *id = name + end - ID_LENGTH;

    if (strspn(id, HEX_DIGITS) != ID_LENGTH || (id > name && id[-1] != '-' && id[-1] != ':'))
        return NULL;
    return xasprintf("%.*s", ID_LENGTH, id);
}

/* systemd writes a byte that a unit's name may not hold, such as a dash, as \xNN. */
static char *unescaped(const char *name)
{
    SCOPED_BUFFER(text);

    for (const char *at = name; *at; at++) {
        bool is_escape = text_starts_with(at, "\\x") && isxdigit((unsigned char)at[2]) &&
                         isxdigit((unsigned char)at[3]);
        long byte = is_escape ? strtol((char[]){at[2], at[3], '\0'}, NULL, 16) : 0;

        buffer_append_byte(&text, byte ? (uint8_t)byte : (uint8_t)*at);
        at += byte ? 3 : 0;
    }
    return buffer_take_string(&text);
}

/* libvirt registers its virtual machines in the same way. */
static char *machine_in(const char *name, const char *child)
{
    SCOPED_FREE char *machine = between(name, "systemd-nspawn@", ".service");

    if (!machine)
        machine = between(name, "machine-", ".scope");
    if (!machine || text_starts_with(machine, "qemu\\x2d") || strcmp(child, "supervisor") == 0)
        return NULL;
    return unescaped(machine);
}

static char *container_in(const char *parent, const char *name, const char *child)
{
    char *container = id_in(name);

    if (!container)
        container = between(name, "lxc.payload.", "");
    if (!container && (strcmp(parent, "lxc") == 0 || strcmp(parent, "lxc.payload") == 0))
        container = xstrdup(name);
    return container ? container : machine_in(name, child);
}

/* Where containers are nested, the innermost. */
static char *find_container(const struct string_list *names)
{
    for (size_t i = names->list.count; i-- > 0;) {
        char *container = container_in(i ? names->list.items[i - 1] : "", names->list.items[i],
                                       i + 1 < names->list.count ? names->list.items[i + 1] : "");

        if (container)
            return container;
    }
    return NULL;
}

static bool is_unit(const char *name)
{
    static const char *const KINDS[] = {".service", ".scope", ".socket", ".mount", ".swap"};

    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        if (text_ends_with(name, KINDS[i]))
            return true;
    return false;
}

/* The first below the slices. What lies deeper is that unit's own affair, but for a user's manager,
 * which has units of its own. */
static char *find_unit(const struct string_list *names)
{
    const char *manager = NULL;

    VECTOR_EACH (name, &names->list) {
        if (text_ends_with(*name, ".slice") || strcmp(*name, "..") == 0)
            continue;
        if (!is_unit(*name) || (manager && strcmp(*name, "init.scope") == 0))
            break;
        /* An underscore keeps a name apart from the kernel's files. */
        if (manager || !text_starts_with(*name, "user@"))
            return xstrdup(*name + (**name == '_'));
        manager = *name;
    }
    return manager ? xstrdup(manager) : NULL;
}

void owner_read_path(struct owner *owner, const char *path)
{
    SCOPED_FREE char *copy = xstrdup(path);
    struct string_list names = {0};

    if (text_ends_with(copy, " (deleted)"))
        *strrchr(copy, ' ') = '\0';
    for (char *rest = copy, *name; (name = strsep(&rest, "/"));)
        if (*name)
            VECTOR_PUSH(&names.list, name);
    if (!owner->container)
        owner->container = find_container(&names);
    if (!owner->unit)
        owner->unit = find_unit(&names);
    VECTOR_FREE(&names.list);
}

void membership_deinit(struct membership *membership)
{
    owner_deinit(&membership->followed);
    owner_deinit(&membership->other);
}

/* Only systemd's own hierarchies have every unit. In the others a process may be left in the group
 * of a unit further up. */
static void read_hierarchy(struct owner *owner, const char *controllers, const char *path)
{
    bool had_unit = owner->unit != NULL;

    owner_read_path(owner, path);
    if (!had_unit && *controllers && strcmp(controllers, "name=systemd") != 0)
        free(TAKE(owner->unit));
}

size_t membership_read(struct membership *membership, char *text)
{
    bool follows_version_1 = strstr(text, ":perf_event") || strstr(text, ",perf_event");
    size_t count = 0;

    membership_deinit(membership);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");

        const char *controllers = strsep(&line, ":");

        if (!line)
            continue;

        bool is_followed =
            follows_version_1 ? strstr(controllers, "perf_event") != NULL : !*controllers;

        read_hierarchy(is_followed ? &membership->followed : &membership->other, controllers, line);
        count++;
    }
    return count;
}
