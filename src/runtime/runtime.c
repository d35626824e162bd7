#include "runtime/runtime.h"

#include "runtime/go.h"
#include "runtime/jvm.h"
#include "runtime/node.h"
#include "runtime/python.h"

#include <stdarg.h>
#include <stdio.h>

static const struct runtime *const table[] = {
    &runtime_python,
    &runtime_node,
    &runtime_jvm,
    &runtime_go,
};

enum {
    RUNTIME_COUNT = sizeof(table) / sizeof(const struct runtime *),
    NOTICE_SIZE = 1024
};

struct runtimes {
    struct runtime_host host;
    void *states[RUNTIME_COUNT];
};

struct runtimes *runtimes_new(struct runtime_host host)
{
    struct runtimes *runtimes = xcalloc(1, sizeof(*runtimes));

    runtimes->host = host;
    for (size_t i = 0; i < RUNTIME_COUNT; i++)
        runtimes->states[i] = table[i]->open ? table[i]->open(&runtimes->host) : NULL;
    return runtimes;
}

void runtimes_free(struct runtimes *runtimes)
{
    for (size_t i = 0; runtimes && i < RUNTIME_COUNT; i++)
        if (table[i]->close)
            table[i]->close(runtimes->states[i]);
    free(runtimes);
}

void *runtimes_state(const struct runtimes *runtimes, const struct runtime *runtime)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++)
        if (table[i] == runtime)
            return runtimes->states[i];
    return NULL;
}

static void recognise(struct runtimes *runtimes, struct process *process,
                      const struct mapping *mapping)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++)
        if (mapping->object && table[i]->recognise)
            table[i]->recognise(runtimes->states[i], process, mapping);
}

void runtimes_meet_process(struct runtimes *runtimes, struct process *process)
{
    if (process)
        VECTOR_EACH (mapping, &process->space.mappings)
            recognise(runtimes, process, mapping);
}

void runtimes_meet_mapping(struct runtimes *runtimes, struct process *process, uint64_t address)
{
    /* Not `address_space_find`, which would load the object. */
    size_t after = process ? VECTOR_UPPER_BOUND(&process->space.mappings, start, address) : 0;

    if (after)
        recognise(runtimes, process, &process->space.mappings.items[after - 1]);
}

void runtimes_forget(struct runtimes *runtimes, const struct process *process)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++)
        if (table[i]->forget)
            table[i]->forget(runtimes->states[i], process);
}

void runtimes_tick(struct runtimes *runtimes, bool is_last)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++)
        if (table[i]->tick)
            table[i]->tick(runtimes->states[i], is_last);
}

const struct runtime *runtime_in_file(const char *file_name)
{
    for (size_t i = 0; i < RUNTIME_COUNT; i++)
        if (table[i]->is_in_file && table[i]->is_in_file(file_name))
            return table[i];
    return NULL;
}

struct source_location runtime_read_label(char *text, struct buffer *scratch)
{
    struct source_location location = {.function = text};

    scratch->size = 0;
    for (size_t i = 0; i < RUNTIME_COUNT; i++)
        if (table[i]->read_label && table[i]->read_label(text, scratch, &location))
            break;
    return location;
}

void runtime_notice(const struct runtime_host *host, const char *format, ...)
{
    char text[NOTICE_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    host->notice(host->context, text);
}
