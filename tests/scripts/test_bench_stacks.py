from stacks import read_folded, read_perf_script, tally


def counts(stacks):
    result = tally(stacks)
    return result.whole, result.broken, result.kernel_only


def test_a_folded_stack_is_whole_only_if_it_starts_at_a_root():
    lines = [
        "a b;_start;__libc_start_main;main;read;do_syscall_64_[k] 1",
        "a;[xz+0x3ab0];__libc_start_main;[xz+0x100] 2",
        "a;__clone3;start_thread;work 4",
        "a;main;unmarked_false_root 10",
        "a;clone_tree;_start_up 20",
        "a;[truncated];_start;main 40",
        "a;[truncated];do_exit_[k] 80",
        "a;do_exit_[k] 1000",
    ]
    assert counts(read_folded(lines)) == (7, 150, 1000)


def test_the_peer_is_judged_by_the_same_rule():
    text = """\
a 1 1.0: 1 cpu-clock:
\tffffffff81727c82 vfs_read+0x32 ([kernel.kallsyms])
\t    7f28314b2304 __libc_start_main@@GLIBC_2.34+0x84 (/lib/libc.so.6)
\t          627bd0 [unknown] (/usr/bin/xz)

a 1 1.1: 1 cpu-clock:
\t          4fcf28 work+0x1 (/usr/bin/xz)

a 1 1.2: 1 cpu-clock:

a 1 1.3: 1 cpu-clock:
\tffffffff81727c82 do_exit+0x32 ([kernel.kallsyms])

"""
    assert counts(read_perf_script(text.splitlines(keepends=True))) == (1, 2, 1)
