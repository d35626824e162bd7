/* Hands code to the kernel, with the prebuilt functions that it calls. */
#pragma once

#include "ebpf/code.h"

/* An object that clang built, whose functions generated code may call. */
struct ebpf_library;

/* `image` must outlive the library. */
struct error *ebpf_library_open(const void *image, size_t size,
                                struct ebpf_library **library) MUST_CHECK;
void ebpf_library_close(struct ebpf_library *library);
/* The owner creates each map that the object names, and keeps the descriptor open. Global data is a
 * map named for its section, such as ".rodata". */
void ebpf_library_bind_map(struct ebpf_library *library, const char *name, int fd);

/* What the kernel must know of the place where a program will run. */
struct ebpf_hook {
    enum bpf_prog_type type;
    uint32_t attach_type;
    uint32_t attach_btf_id;
    int attach_fd; /* a module's BTF or another program, or 0 */
    uint32_t flags;
};

struct ebpf_load_request {
    const struct ebpf_code *code;
    const char *name;
    const char *license;
    struct ebpf_hook hook;
    const int *map_fds;           /* by number */
    struct ebpf_library *library; /* may be NULL if the code calls none */
    /* If set, the library's calls of the first of its functions go to the second. */
    const char *replaced, *replacement;
    size_t log_size;
    bool wants_log; /* even of a program that loads */
};

struct ebpf_verdict {
    struct buffer log; /* the caller frees it */
    uint32_t origin;   /* of the instruction that was rejected, or 0 */
};

/* A rejection's message holds the verifier's own reason, in one line. */
struct error *ebpf_load(const struct ebpf_load_request *request, struct ebpf_verdict *verdict,
                        int *fd) MUST_CHECK;
/* Loads a program whose main function is one of the library's. */
struct error *ebpf_load_function(struct ebpf_library *library, const char *name,
                                 const struct ebpf_hook *hook, int *fd) MUST_CHECK;
