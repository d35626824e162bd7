#include "probe/features.h"

#include "base/file.h"
#include "probe/multi_link.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

enum {
    LOG_SIZE = 4096
};

static const struct bpf_insn RETURN_ZERO = {.code = BPF_ALU64 | BPF_MOV | BPF_K};

/* Loads one instruction and a return. `log` may be NULL. */
static int load_trial(const struct ebpf_hook *hook, struct bpf_insn first, char *log)
{
    const struct bpf_insn code[] = {first, RETURN_ZERO, {.code = BPF_JMP | BPF_EXIT}};

    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = hook->attach_type,
                .attach_btf_id = hook->attach_btf_id,
                .attach_btf_obj_fd = (uint32_t)hook->attach_fd, .prog_flags = hook->flags,
                .log_buf = log, .log_size = log ? LOG_SIZE : 0, .log_level = log ? 1 : 0);
    return bpf_prog_load(hook->type, NULL, "GPL", code, COUNT_OF(code), &options);
}

bool features_allow_hook(const struct ebpf_hook *hook)
{
    SCOPED_FD fd = load_trial(hook, RETURN_ZERO, NULL);

    return fd >= 0;
}

/* The call has no arguments, so a complaint about those means that the callee itself was fine. */
static bool allows_call(const struct ebpf_hook *hook, uint8_t source, uint32_t callee)
{
    const struct bpf_insn call = {
        .code = BPF_JMP | BPF_CALL, .src_reg = source & 0xf, .imm = (int32_t)callee};
    char log[LOG_SIZE] = "";
    SCOPED_FD fd = load_trial(hook, call, log);

    return fd >= 0 || (strstr(log, ": (85) call") && !strstr(log, "not allowed") &&
                       !strstr(log, "invalid func") && !strstr(log, "unknown func") &&
                       !strstr(log, "cannot use helper"));
}

bool features_allow_function(const struct ebpf_hook *hook, uint32_t btf_id)
{
    return allows_call(hook, BPF_PSEUDO_KFUNC_CALL, btf_id);
}

bool features_allow_helper(const struct ebpf_hook *hook, enum bpf_func_id helper)
{
    return allows_call(hook, 0, helper);
}

/* A kernel with the link gets as far as missing the function. */
static bool has_kprobe_multi(void)
{
    const struct ebpf_hook hook = {BPF_PROG_TYPE_KPROBE, ATTACH_KPROBE_MULTI, 0, 0, 0};
    const uint64_t no_function = 1;
    SCOPED_FD program = load_trial(&hook, RETURN_ZERO, NULL);
    const struct multi_link request = {.program = program,
                                       .count = 1,
                                       .places = &(uint64_t){(uintptr_t) "no such function"},
                                       .cookies = &no_function};
    SCOPED_FD link = program < 0 ? -1 : multi_link_kprobes(&request);

    return program >= 0 && link < 0 && errno == ESRCH;
}

/* The first kernels with the link took a process for its main thread. The fix came with a check
 * for negative ids, ahead of the one that finds the path to be no file. */
static bool has_uprobe_multi(void)
{
    const struct ebpf_hook hook = {BPF_PROG_TYPE_KPROBE, ATTACH_UPROBE_MULTI, 0, 0, 0};
    SCOPED_FD program = load_trial(&hook, RETURN_ZERO, NULL);
    struct multi_link request = {
        .program = program, .count = 1, .places = &(uint64_t){0}, .path = "/"};

    if (program < 0 || multi_link_uprobes(&request) >= 0 || errno != EBADF)
        return false;
    request.pid = -1;
    return multi_link_uprobes(&request) < 0 && errno == EINVAL;
}

static const struct {
    const char *name;
    enum bpf_func_id helper;
    bool (*detect)(void);
} FEATURES[KERNEL_FEATURE_COUNT] = {
    [KERNEL_COOKIES] = {"cookies", .helper = BPF_FUNC_get_attach_cookie},
    [KERNEL_FUNCTION_ADDRESS] = {"get_func_ip", .helper = BPF_FUNC_get_func_ip},
    [KERNEL_TAI_CLOCK] = {"get_tai_ns", .helper = BPF_FUNC_ktime_get_tai_ns},
    [KERNEL_LOOP] = {"loop", .helper = BPF_FUNC_loop},
    [KERNEL_PER_CPU_LOOKUP] = {"lookup_percpu_elem", .helper = BPF_FUNC_map_lookup_percpu_elem},
    [KERNEL_KPROBE_MULTI] = {"kprobe_multi", .detect = has_kprobe_multi},
    [KERNEL_UPROBE_MULTI] = {"uprobe_multi", .detect = has_uprobe_multi},
};

static bool is_disabled(const char *list, const char *name)
{
    SCOPED_FREE char *padded_list = xasprintf(",%s,", list ? list : "");
    SCOPED_FREE char *padded_name = xasprintf(",%s,", name);

    return strstr(padded_list, padded_name) != NULL;
}

static bool detect(const struct features *features, enum kernel_feature feature)
{
    const struct ebpf_hook hook = {.type = BPF_PROG_TYPE_KPROBE};

    if (is_disabled(features->disabled, FEATURES[feature].name))
        return false;
    return FEATURES[feature].detect ? FEATURES[feature].detect()
                                    : features_allow_helper(&hook, FEATURES[feature].helper);
}

bool features_has(struct features *features, enum kernel_feature feature)
{
    if (!features->is_known[feature])
        features->is_present[feature] = detect(features, feature);
    features->is_known[feature] = true;
    return features->is_present[feature];
}
