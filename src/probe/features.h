/* What this kernel can do. Each fact is found by trying, when it is first asked for. */
#pragma once

#include "ebpf/load.h"

enum kernel_feature {
    KERNEL_COOKIES,
    KERNEL_FUNCTION_ADDRESS,
    KERNEL_TAI_CLOCK,
    KERNEL_LOOP,
    KERNEL_PER_CPU_LOOKUP,
    KERNEL_KPROBE_MULTI,
    KERNEL_UPROBE_MULTI,
    KERNEL_FEATURE_COUNT
};

struct features {
    const char *disabled; /* names separated by commas, or NULL */
    bool is_known[KERNEL_FEATURE_COUNT];
    bool is_present[KERNEL_FEATURE_COUNT];
};

bool features_has(struct features *features, enum kernel_feature feature);
/* Whether a program at this hook may call a function of the kernel's, or a helper. */
bool features_allow_function(const struct ebpf_hook *hook, uint32_t btf_id);
bool features_allow_helper(const struct ebpf_hook *hook, enum bpf_func_id helper);
/* Whether a program that does nothing loads. */
bool features_allow_hook(const struct ebpf_hook *hook);
