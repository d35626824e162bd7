/* What the probes that BTF describes have in common: their context is an array of words, and some
 * are loaded for one function in particular. */
#pragma once

#include "probe/provider.h"

struct btf_site {
    struct site site;
    struct kernel_function function;
    uint32_t program_id; /* if the function is part of a BPF program, or 0 */
    const char *pin;     /* of an iterator, or NULL */
};

struct signature btf_site_signature(struct machine *machine, const struct attach_point *point);
/* The parameters from `first` on. `*size` is what they take in all. */
struct arguments btf_place_arguments(struct arena *arena, const struct signature *signature,
                                     size_t first, bool is_trusted, int32_t *size);
/* The same type, marked if it is a pointer that the verifier follows. */
const struct type *btf_trusted_type(struct arena *arena, const struct type *type);

/* The caller closes `hook->attach_fd` with `btf_hook_close`. */
struct error *btf_hook_open(const struct attach_point *point, struct ebpf_hook *hook) MUST_CHECK;
void btf_hook_close(struct ebpf_hook *hook);
/* Loads the program once for each of its points. */
struct error *btf_hook_load(struct machine *machine, struct loaded_program *loaded) MUST_CHECK;
