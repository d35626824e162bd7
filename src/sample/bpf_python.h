/* Adds the reader of Python's frames to a sampler that is running. */
#pragma once

#include "sample/bpf_program.h"

struct bpf_python {
    const struct loaded_program *sampler;
    struct bpf_object *readers; /* NULL at first */
};

/* For a `python_connector`, whose context is a `struct bpf_python`. */
struct error *bpf_python_attach(void *context, struct python_maps *maps) MUST_CHECK;
void bpf_python_deinit(struct bpf_python *python);
