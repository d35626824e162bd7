/* A program as the kernel takes it: instructions, and BTF that describes each function. */
#pragma once

#include "base/vector.h"
#include "ebpf/load.h"

/* All that the verifier asks of a function's type. It checks a global function once, by this alone,
 * and a static one at each call, by what is really passed. */
struct signature {
    bool is_global;
    unsigned parameter_count;
    uint32_t pointee_sizes[5]; /* 0 for a number */
};

struct image_function {
    const char *name;
    uint32_t start;
    struct signature signature;
};

struct image {
    VECTOR(struct bpf_insn) instructions;
    VECTOR(struct image_function) functions; /* in order */
};

/* Appends the functions that the request's code calls, and those that they call. */
struct error *library_link(const struct ebpf_load_request *request, struct image *image) MUST_CHECK;
/* The same for an empty image, whose main function is to be one of the library's. */
struct error *library_link_alone(const struct ebpf_library *library, const char *name,
                                 struct image *image) MUST_CHECK;

/* Fills one entry of `infos` for each function. */
void image_describe(const struct image *image, struct buffer *btf, struct bpf_func_info *infos);
/* A character of a name as the kernel will accept it. */
char identifier_character(char character);
