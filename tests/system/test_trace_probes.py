"""Every kind of probe: a workload causes its event, and the script must see it."""

import os
import re
import signal
import zipfile

import machine
import pytest
from binaries import split_debug_file, symbol_addresses, tool
from processes import descriptor_infos, wait_until
from tracing import lines_of, start_tracing, trace
from workloads import SOURCES, line_of

pytestmark = machine.needs_bpf

PRINT_ADD = '{ printf("%d %d\\n", arg0, arg1); }'
ADDS = ["1 10", "2 20", "3 30"]
WITH_AND_WITHOUT_MULTI_LINKS = pytest.mark.parametrize(
    "options", [[], ["--no-feature", "uprobe_multi,kprobe_multi"]], ids=["multi", "single"]
)


def in_guests_only(test):
    reason = "needs kprobes, fentry or iterators: use scripts/guest"
    return pytest.mark.kernel(pytest.mark.skipif(not machine.IN_GUEST, reason=reason)(test))


@pytest.fixture
def probed(workload):
    return workload("probed.c", flags=["-g"])


@pytest.fixture
def watch(hotline, spawn):
    """watch(script, program) gives the lines that the script prints while the program runs."""

    def run(script, *command, options=(), by_pid=False):
        process = spawn(*command).wait_for("ready")
        options = [*options, *(["-p", process.pid] if by_pid else [])]
        tracer = start_tracing(hotline, script.replace("PID", str(process.pid)), *options)
        process.finish()
        if not by_pid:
            tracer.signal(signal.SIGINT)
        return lines_of(tracer.finish())

    return run


def listing(hotline, *arguments):
    return lines_of(hotline.run("trace", *arguments))


@pytest.mark.kernel
@WITH_AND_WITHOUT_MULTI_LINKS
def test_clauses_on_one_function_run_in_order_and_see_its_return(watch, probed, options):
    script = """
        ur:./probed:add { printf("= %d", retval); }
        u:./probed:add { printf("%d ", arg0); }
        u:./probed:add { printf("+ %d ", arg1); }
        ur:./probed:add { printf(".\\n"); }"""

    assert watch(script, probed, options=options) == [
        "1 + 10 = 11.",
        "2 + 20 = 22.",
        "3 + 30 = 33.",
    ]


@WITH_AND_WITHOUT_MULTI_LINKS
def test_p_follows_every_thread_of_one_process_and_no_other(hotline, spawn, probed, options):
    chosen, other = (spawn(probed).wait_for("ready") for _ in range(2))
    tracer = start_tracing(hotline, f"uprobe:add {PRINT_ADD}", "-p", chosen.pid, *options)
    other.finish()
    chosen.finish()

    assert lines_of(tracer.finish()) == ADDS


def test_function_with_two_names_fires_once_for_a_wildcard(watch, probed):
    assert watch(f"uprobe:./probed:add* {PRINT_ADD}", probed) == ADDS


def test_uprobe_goes_by_address_offset_and_source_line(watch, probed):
    code = tool("objdump", "--disassemble=add", probed, text=True)
    start, second = (int(x, 16) for x in re.findall(r"^ +(\w+):\t", code, re.MULTILINE)[:2])
    line = line_of("probed.c", "second store")
    script = f"""
        u:./probed:{start:#x} /arg0 == 1/ {{ print(probe); }}
        u:./probed:add+{second - start} /arg0 == 2/ {{ print(probe); }}
        u:./probed@probed.c:{line} /arg0 == 3/ {{ print(*uaddr("watched")); }}"""

    assert watch(script, probed) == [
        f"uprobe:./probed:{start}",
        f"uprobe:./probed:add+{second - start}",
        "3",
    ]


@pytest.mark.parametrize(
    ("probe", "complaint"),
    [
        ("u:./probed:add+1", "middle of instruction"),
        ("u:./probed:add+100000", "Offset outside the function bounds"),
        ("u:./probed:10", "Could not resolve address: ./probed:0xa"),
        ("ur:./probed:add+7", "Offset not allowed"),
        ("u:./probed:mixde", "did you mean mixed?"),
        ("u:./absent:main", "'./absent' does not exist"),
        ("t:sched:sched_swich", "did you mean sched:sched_switch?"),
        ("rt:sched_swich", "did you mean sched_switch?"),
        ("tracepiont:a:b", "did you mean tracepoint?"),
        ("software:page-fault", "did you mean page-faults?"),
        ("interval:min:1", "min is not an accepted unit of time"),
        ("watchpoint:0x1000:3:w", "must be one of (1,2,4,8)"),
        ("kprobe:0xffff", "requires --unsafe"),
    ],
)
@pytest.mark.usefixtures("probed")
def test_probe_that_cannot_work_says_why(hotline, probe, complaint):
    tracer = trace(hotline, f"{probe} {{ exit(); }}", status=None)

    assert tracer.returncode != 0
    assert complaint in tracer.stderr


def test_missing_probes_can_be_excused(watch, probed):
    script = f"config = {{ missing_probes = warn }} u:./probed:add+1, u:./probed:add {PRINT_ADD}"

    assert watch(script, probed) == ADDS


@pytest.mark.parametrize("is_separate", [False, True])
def test_typed_arguments_follow_the_calling_convention(watch, probed, workdir, is_separate):
    if is_separate:
        split_debug_file(probed, workdir / "symbols" / "probed.debug", link=False)
    script = """u:./probed:mixed {
        printf("%d %c %d ", args.point.x, args.letter, args.e);
        printf("%d %s\\n", args.on_stack, str(args.text));
    }"""

    assert watch(script, probed, options=["--debuginfo", "symbols"]) == ["-7 q 5 -6 last"]


def test_indirect_function_is_probed_where_it_runs(watch, probed):
    assert watch("ur:./probed:chosen { print(retval); }", probed) == ["43"]


def test_library_is_found_by_name_and_a_command_on_the_path(hotline, probed, workdir):
    libc = re.search(r"libc\.so\.6 => (\S+)", tool("ldd", probed, text=True))[1]
    (listed,) = listing(hotline, "-l", "uprobe:libc:malloc")
    (workdir / "bin").mkdir()
    probed.rename(workdir / "bin" / "probed")
    on_path = hotline.run("trace", "-l", "u:probed:main", env={"PATH": f"/absent:{workdir}/bin"})

    assert os.path.samefile(listed.split(":")[1], libc)
    assert lines_of(on_path) == [f"uprobe:{workdir}/bin/probed:main"]


def test_every_version_of_a_function_in_the_process_own_library_is_probed(watch, workload, workdir):
    (workdir / "versions").write_text("OLD { global: answer; local: *; }; NEW { answer; } OLD;")
    library = workdir / "libanswer.so.1"
    flags = ["-DLIBRARY", "-shared", "-fPIC", "-s", f"-Wl,--version-script={workdir}/versions"]
    caller = workload("versioned.c")
    tool("gcc", "-D_GNU_SOURCE", *flags, SOURCES / "versioned.c", "-o", library)

    assert watch("u:libanswer:answer { print(arg0); }", caller, library, by_pid=True) == ["1", "2"]


def test_binary_is_found_in_the_mount_namespace_of_the_process(watch, probed, workdir):
    (workdir / "inside").mkdir()
    enter = f"mount -t tmpfs none inside && mv {probed} inside && exec inside/probed"
    script = f"u:{workdir}/inside/probed:add {PRINT_ADD}"

    assert watch(script, "unshare", "--mount", "sh", "-c", enter, by_pid=True) == ADDS


def test_cpp_names_match_with_or_without_parameters(hotline, workload):
    program = workload("overloaded.cc")
    script = """
        u:./overloaded:cpp:"shop::price" { @any = count(); }
        u:./overloaded:cpp:"shop::price(int)" { @int = (int32)arg0; }"""

    assert lines_of(trace(hotline, script, "-c", program)) == ["@any: 2", "@int: -1"]


def test_program_in_a_zip_archive_is_probed_at_its_place_there(hotline, probed, workdir):
    with zipfile.ZipFile(workdir / "app.apk", "w") as archive:
        archive.writestr("first", "something else")
        archive.write(probed, "lib/probed")
        archive.write(probed, "lib/packed", zipfile.ZIP_DEFLATED)
    start = (workdir / "app.apk").read_bytes().index(b"\x7fELF")
    script = 'u:"app.apk!/lib/probed":add { }'
    tracer = start_tracing(hotline, script)
    details = descriptor_infos(tracer.pid)
    refusal = trace(hotline, script.replace("probed", "packed"), status=1)

    assert "is compressed" in refusal.stderr
    if "app.apk" not in details:
        pytest.skip("this kernel does not show where a uprobe is")
    assert f"{start + symbol_addresses(probed)['add']:#x}" in details


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("gcc", []), ("gcc", ["-O0"]), ("gcc", ["-fno-pie", "-no-pie"]), ("clang", [])],
    ids=str,
)
def test_usdt_arguments_are_read_wherever_the_compiler_left_them(watch, workload, compiler, flags):
    program = workload("marked.c", compiler=compiler, flags=flags)
    script = """
        usdt:./marked:shop:widths { print((arg0, arg1, arg2, arg3, arg4, str(arg5), arg6)); }
        U:./marked:memory { print((arg0, arg1, arg2, arg3)); }
        usdt:./marked::tw* { print(arg0); }"""

    assert watch(script, program) == [
        "(-1, 255, -300, 4000000000, -5000000000, text, -5)",
        "(100, -200, 30, -20)",
        "1",
        "77",
    ]


@pytest.mark.kernel
@WITH_AND_WITHOUT_MULTI_LINKS
def test_usdt_semaphore_is_raised_in_a_running_process(watch, workload, options):
    program = workload("marked.c")
    script = "usdt:*:shop:costly { print(probe); }"

    assert watch(script, program, options=options) == [f"usdt:{program}:shop:costly"]


def test_usdt_probe_with_two_sites_counts_once(hotline, workload):
    workload("marked.c")

    assert "Attached 1 probe\n" in start_tracing(hotline, "usdt:./marked:twice { }").stderr


@pytest.mark.kernel
def test_tracepoints_give_their_fields_in_script_order(watch, probed):
    script = """
        t:syscalls:sys_exit_openat /@seen[tid]/ { print(args.ret); delete(@seen, tid); }
        t:syscalls:sys_enter_openat /pid == PID && str(args.filename) == "/no/such/probed/file"/ {
            @seen[tid] = 1;
        }
        t:syscalls:sys_enter_openat /@seen[tid]/ { print((int32)args.dfd); }
        rt:sys_enter /pid == PID && args.id == 1 && args.regs.dx == 4321/ { print((probe, arg1)); }
        t:sched:sched_process_exit /tid == PID/ { print(args.comm); }"""

    assert watch(script, probed) == ["-100", "-2", "(rawtracepoint:vmlinux:sys_enter, 1)", "probed"]


def test_field_of_variable_length_is_a_string(hotline, workload):
    program = workload("overloaded.cc")
    script = "t:sched:sched_process_exec /pid == cpid/ { print(str(args.filename)); }"

    assert lines_of(trace(hotline, script, "-c", program)) == [str(program)]


@pytest.mark.parametrize(
    ("probe", "name"),
    [
        ("interval:5ms", "interval:us:5000"),
        ("i:hz:200", "interval:hz:200"),
        ("p:ms:2", "profile:ms:2"),
        ("s:cpu:1e6", "software:cpu:1000000"),
        ("tick=Interval:ms:1", "tick"),
        ("BEGIN", "begin"),
    ],
)
def test_clock_fires_a_probe_under_its_full_name(hotline, probe, name):
    assert lines_of(trace(hotline, f"{probe} {{ print(probe); exit(); }}"))[0] == name


def test_software_event_counts_the_faults_of_one_process(watch, probed):
    script = "software:faults:1 { @[pid == PID] = 1; }"

    assert watch(script, probed, by_pid=True) == ["@[true]: 1"]


def test_hardware_probe_fires_or_says_that_there_is_no_counter(hotline):
    script = 'hardware:instructions:1000 { print("hit"); exit(); }'

    if machine.has_hardware_counters():
        assert "hit" in trace(hotline, script).stdout
    else:
        assert "no hardware counter" in trace(hotline, script, status=255).stderr


def test_watchpoint_sees_each_store_of_a_running_thread(watch, workload):
    program = workload("probed.c", flags=["-fno-pie", "-no-pie"])
    address = symbol_addresses(program)["watched"]
    script = f"watchpoint:{address:#x}:8:w {{ print(*uptr((int64 *){address})); }}"

    assert watch(script, program, by_pid=True) == ["1", "10", "2", "20", "3", "30"]


@WITH_AND_WITHOUT_MULTI_LINKS
def test_kill_9_takes_a_uprobe_out_of_the_process(hotline, spawn, workload, options):
    program = workload("probed.c", flags=["-fno-pie", "-no-pie"])
    process = spawn(program).wait_for("ready")

    def first_byte():
        with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), 1, symbol_addresses(program)["add"])

    original = first_byte()
    tracer = start_tracing(hotline, "u:./probed:add { }", *options)
    assert first_byte() == b"\xcc"
    tracer.signal(signal.SIGKILL)
    wait_until(lambda: first_byte() == original, "the breakpoint to go")


def test_listing_gives_names_and_with_v_their_arguments(hotline, probed, workload):
    workload("marked.c")

    assert listing(hotline, "-lv", "u:./probed:add") == [
        "uprobe:./probed:add",
        "    long int left",
        "    long int right",
    ]
    assert listing(hotline, "-l", "*:./marked:*tw*") == [
        "uprobe:./marked:twice",
        "usdt:./marked:shop:twice",
    ]
    assert listing(hotline, "-lv", "t:syscalls:sys_enter_close,rt:task_rename") == [
        "tracepoint:syscalls:sys_enter_close",
        "    int __syscall_nr",
        "    unsigned int fd",
        "rawtracepoint:vmlinux:task_rename",
        "    struct task_struct * task",
        "    const char * comm",
    ]
    assert listing(hotline, "-l", "s:cpu*") == [
        "software:cpu-clock:",
        "software:cpu-migrations:",
        "software:cpu:",
    ]
    assert listing(hotline, "-lv", "struct list_head")[:2] == [
        "struct list_head {",
        "\tstruct list_head *next;",
    ]


@in_guests_only
def test_guest_kernel_function_is_seen_by_kprobes_and_fentry(watch, probed):
    script = """
        kr:vfs_write /pid == PID/ { @order = @order * 10 + 3; }
        k:vfs_write /pid == PID/ { @order = @order * 10 + 1; @k = arg2; }
        k:vmlinux:vfs_write /pid == PID/ { @order = @order * 10 + 2; }
        kr:vfs_write /pid == PID/ { @order = @order * 10 + 4; @kr = retval; }
        kfunc:vfs_write /pid == PID/ { @f = (probe, str(args.file.f_path.dentry.d_name.name)); }
        fexit:do_sys_openat2 /pid == PID && retval < 0/ { @fr = (args.dfd, retval); }
        fentry:overlay:ovl_permission /pid == PID/ { @in_module = probe; }
        kprobe:overlay:ovl_permission /pid == PID/ { @in_module_too = probe; }"""

    assert watch(script, probed) == [
        "@f: (fentry:vmlinux:vfs_write, null)",
        "@fr: (-100, -2)",
        "@in_module: fentry:overlay:ovl_permission",
        "@in_module_too: kprobe:overlay:ovl_permission",
        "@k: 4321",
        "@kr: 4321",
        "@order: 1234",
    ]


@in_guests_only
@WITH_AND_WITHOUT_MULTI_LINKS
def test_guest_kprobe_wildcard_tells_its_functions_apart(watch, probed, options):
    script = """
        k:ksys_*write*, k:ksys_*read* /pid == PID && arg2 == 4321/ { print((probe, func)); }
        kr:ksys_*write*, kr:ksys_*read* /pid == PID && retval == 4321/ { print(probe); }"""

    assert watch(script, probed, options=options) == [
        "(kprobe:ksys_write, ksys_write)",
        "kretprobe:ksys_write",
    ]


@in_guests_only
def test_guest_fentry_probes_another_bpf_program(hotline):
    start_tracing(hotline, "interval:ms:20 { }")
    tracer = trace(hotline, "fentry:bpf:interval_ms_20_* { print(probe); exit(); }")

    assert re.fullmatch(r"fentry:bpf:\d+:interval_ms_20_1", lines_of(tracer)[0])


@in_guests_only
def test_guest_iterator_visits_a_process_or_is_pinned(hotline, spawn, probed, workdir):
    process = spawn(probed).wait_for("ready")
    script = f"iter:task /ctx.task.tgid == {process.pid}/ {{ print(ctx.task.comm); }}"
    (workdir / "pins").mkdir()
    mount_and_read = 'mount -t bpf bpf pins && "$@" && cat pins/*'
    in_bpffs = ["unshare", "--mount", "sh", "-c", mount_and_read, "sh"]
    first = f'/ctx.task.pid == {process.pid}/ {{ printf("%-7s|%d\\n", ctx.task.comm, 7); }}'
    pinned = trace(hotline, f"iter:task:{workdir}/pins/tasks {first}", prefix=in_bpffs)

    assert lines_of(trace(hotline, script)) == ["probed", "probed"]
    assert lines_of(pinned) == [f"Program pinned to {workdir}/pins/tasks", "probed |7"]
