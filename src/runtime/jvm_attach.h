/* HotSpot's attach mechanism, which `jcmd` uses too. Nothing here waits. */
#pragma once

#include "runtime/generated_code.h"

/* All zeros, with a `socket` of -1, is idle. */
struct jvm_request {
    int socket;
    bool has_knocked; /* the JVM was told to start listening */
    bool made_knock_file;
    struct buffer reply;
};

enum jvm_progress {
    JVM_NOT_READY, /* it is starting, stopped or gone; nothing is under way */
    JVM_UNDER_WAY,
    JVM_DONE,
};

/* Takes a request to write the perf map one step further. After an error, do not ask again. */
struct error *jvm_request_map(struct jvm_request *request, const struct generated_code *code,
                              enum jvm_progress *progress) MUST_CHECK;
void jvm_request_deinit(struct jvm_request *request, const struct generated_code *code);

/* The JVM's options from all their sources, if it publishes them, else `code->options`. The caller
 * frees them. */
char *jvm_read_options(const struct generated_code *code);
