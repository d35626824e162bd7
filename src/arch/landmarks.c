#include "arch/landmarks.h"

enum {
    CLONE3_NUMBER = 435,
    /* In bytes. */
    ENTRY_LIMIT = 128,
    NUMBER_REACH = 40,
    CLONE_TEST_SIZE = 8,
    THREAD_START_REACH = 96,
};

uint64_t landmark_entry_size(const struct instruction_set *set, const struct code *code,
                             uint64_t entry)
{
    struct instruction in;
    uint64_t size = 0;
    unsigned calls = 0;
    bool is_entry = false;

    /* The C library's calls its start and abort. The dynamic linker's calls two functions too. */
    while (size < ENTRY_LIMIT && calls < 2 && instruction_decode(set, code, entry + size, &in) &&
           in.flow != FLOW_STOP && !instruction_saves_link(set, &in)) {
        /* It clears the frame pointer, or passes on the stack as the kernel left it. */
        is_entry |= !calls && ((in.sum.to == set->fp && in.sum.from == NO_REGISTER) ||
                               (in.sum.to == 0 && in.sum.from == set->sp));
        size += in.size;
        calls += in.flow == FLOW_CALL;
        if ((in.flow == FLOW_JUMP || in.flow == FLOW_INDIRECT) && in.condition == CONDITION_ALWAYS)
            break;
    }
    return is_entry ? size : 0;
}

static bool sets_number(const struct instruction_set *set, const struct instruction *in, int number)
{
    return in->sum.to == set->number_register && in->sum.from == NO_REGISTER &&
           in->sum.constant == number;
}

static bool is_system_call(const struct instruction_set *set, const struct code *code,
                           uint64_t address)
{
    struct instruction in;

    return instruction_decode(set, code, address, &in) && in.flow == FLOW_SYSTEM_CALL;
}

bool landmark_is_signal_return(const struct instruction_set *set, const struct code *code,
                               uint64_t pc)
{
    struct instruction in;

    for (uint64_t back = 0; back <= 8; back += set->alignment)
        if (instruction_decode(set, code, pc - back, &in) &&
            (sets_number(set, &in, set->signal_return_numbers[0]) ||
             sets_number(set, &in, set->signal_return_numbers[1])) &&
            is_system_call(set, code, pc - back + in.size) && back <= in.size + set->alignment)
            return true;
    return false;
}

static bool has_clone_before(const struct instruction_set *set, const struct code *code,
                             uint64_t pc, uint64_t reach)
{
    struct instruction in;

    for (uint64_t call = pc - reach; call != pc + set->alignment; call += set->alignment) {
        if (!is_system_call(set, code, call))
            continue;
        for (uint64_t at = call - NUMBER_REACH; at != call; at += set->alignment)
            if (instruction_decode(set, code, at, &in) &&
                (sets_number(set, &in, set->clone_number) || sets_number(set, &in, CLONE3_NUMBER)))
                return true;
    }
    return false;
}

bool landmark_is_at_clone(const struct instruction_set *set, const struct code *code, uint64_t pc)
{
    return has_clone_before(set, code, pc, CLONE_TEST_SIZE);
}

/* A new thread calls its function, and exits when that returns. */
bool landmark_is_thread_start(const struct instruction_set *set, const struct code *code,
                              uint64_t pc)
{
    struct instruction in;

    for (uint64_t at = pc; at - pc < NUMBER_REACH && instruction_decode(set, code, at, &in) &&
                           (in.flow == FLOW_NEXT || in.flow == FLOW_CALL);
         at += in.size)
        if (sets_number(set, &in, set->exit_number) && is_system_call(set, code, at + in.size))
            return has_clone_before(set, code, pc, THREAD_START_REACH);
    return false;
}

bool landmark_follows_call(const struct instruction_set *set, const struct code *code, uint64_t pc,
                           uint64_t *target)
{
    struct instruction in;

    for (unsigned size = 4; size >= set->alignment; size -= 2) {
        if (instruction_decode(set, code, pc - size, &in) && in.size == size &&
            in.flow == FLOW_CALL) {
            *target = in.target;
            return true;
        }
    }
    return false;
}

bool landmark_jumps_into(const struct instruction_set *set, const struct code *code, uint64_t start,
                         uint64_t end)
{
    struct instruction in;

    for (uint64_t at = code->address; instruction_decode(set, code, at, &in); at += in.size)
        if (in.flow == FLOW_JUMP && in.target >= start && in.target < end)
            return true;
    return false;
}
