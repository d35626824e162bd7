"""The engine as it is built for each Arm target, under qemu-user."""

import re

import arm
import arm_rules
import pytest
from harness import Stack

pytestmark = pytest.mark.arm


def each(variants):
    return pytest.mark.parametrize("variant", variants, ids=lambda variant: variant.name)


@each(arm.VARIANTS)
def test_stacks_saved_at_any_instruction_are_walked_to_their_roots(variant, workload, workdir):
    program = variant.build(workload)
    saved = workdir / "stacks"
    # Otherwise a signal comes only between the blocks that the emulator translates.
    has_new_option = "-one-insn-per-tb" in variant.target.emulate("-h")
    stepping = "-one-insn-per-tb" if has_new_option else "-singlestep"
    variant.target.emulate(stepping, "-E", arm.BIND_NOW, program, "save", "500", saved)

    stacks = [Stack.parse(line) for line in variant.target.check("walk_check", saved)]

    assert len(stacks) >= 1000
    arm.check_stacks(stacks, whole_share=0.995)


@each(
    [
        arm.Variant("a64", arm.AARCH64, "gcc", ("-g",), strip=arm.NO_TABLES),
        arm.Variant("thumb", arm.ARMV7, "gcc", ("-g",)),
        arm.Variant("thumb-exidx", arm.ARMV7, "gcc", ("-g", "-funwind-tables")),
        arm.Variant("a32", arm.ARMV7, "gcc", ("-g", "-marm")),
        arm.Variant("a32-exidx", arm.ARMV7, "gcc", ("-g", "-marm", "-funwind-tables")),
    ]
)
def test_rules_without_tables_agree_with_those_the_compiler_wrote(variant, workload):
    program = variant.build(workload)
    places = list(arm_rules.places(variant.target, f"{program}.full"))
    places = [place for place in places if not place.text.startswith("<_start>")]

    answers = variant.target.check("rule_check", program, lines=[p.question for p in places])

    pairs = list(zip(places, answers, strict=True))
    wrong = [(place, answer) for place, answer in pairs if place.is_contradicted_by(answer)]
    # gcc's own tables are late between two instructions that free a large frame.
    assert [pair for pair in wrong if not re.search(r"big_frame.* add\S* sp", pair[0].text)] == []
    assert len(pairs) > 400
    assert sum(answer == "none" for answer in answers) <= len(pairs) // 100


def instructions_by_function(target, program):
    """{address: name}, as objdump labels the code."""
    names, label = {}, None
    for line in target.tool("objdump", "-d", program).splitlines():
        if found := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            label = found[1]
        elif (found := arm_rules.INSTRUCTION.match(line)) and not found[3].startswith((".", "nop")):
            names[found[1]] = label
    return names


@arm.each_target
def test_functions_lines_and_identity_are_those_that_binutils_reads(target, workload):
    flags = ["-g", "-Wl,--build-id", *(arm.THUMB if target.name.startswith("arm") else ())]
    program = workload("frames.c", flags=flags, compiler=target.clang)
    code = instructions_by_function(target, program)
    code = {address: name for address, name in code.items() if name in arm.OWN}
    places = target.tool("addr2line", "-e", program, *code).splitlines()
    lines = [re.search(r":(\d+|\?)", place)[1].replace("?", "0") for place in places]

    identity, *answers = target.check("name_check", program, lines=code)

    assert f"Build ID: {identity}" in target.tool("readelf", "-n", program)
    assert set(code.values()) == arm.OWN
    assert [answer.split()[0] for answer in answers] == list(code.values())
    # Where the compiler gives an instruction line 0, the two differ in what they fall back on.
    same = sum(answer.split()[1] == line for answer, line in zip(answers, lines, strict=True))
    assert same >= 0.9 * len(lines)


@pytest.mark.parametrize("source", [arm.AARCH64_BE, arm.ARMEB], ids=lambda target: target.name)
def test_every_machine_reads_a_file_alike(source, workload):
    program = workload("frames.c", flags=["-g", "-Wl,--build-id=none"], compiler=source.clang)
    source.tool("objcopy", "--compress-debug-sections", program)
    code = [a for a, name in instructions_by_function(source, program).items() if name in arm.OWN]
    targets = [arm.X86_64, *arm.TARGETS]

    answers = [target.check("name_check", program, lines=code) for target in targets]

    assert any(re.fullmatch(r"leaf [1-9]\d*", answer) for answer in answers[0])
    assert all(answer == answers[0] for answer in answers)


def stubs_of_lld(target, program):
    """objdump labels none in 32-bit code. After a head of 32 bytes, each relocation has 16."""
    start = int(re.search(r"\.plt +PROGBITS +(\w+)", target.tool("readelf", "-S", program))[1], 16)
    names = re.findall(r"JUMP_SLOT +\w+ +(\w+)", target.tool("readelf", "-rW", program))
    return {f"{start + 32 + 16 * i + 4:x}": f"{name}@plt" for i, name in enumerate(names)}


@each(
    [
        arm.Variant("a64", arm.AARCH64, "gcc"),
        arm.Variant("a64-pac", arm.AARCH64, "gcc", ("-no-pie", "-Wl,-z,force-bti,-z,pac-plt")),
        arm.Variant("thumb", arm.ARMV7, "gcc"),
        arm.Variant("thumb-tail", arm.ARMV7, "gcc", ("-foptimize-sibling-calls",)),
        arm.Variant("a32-long", arm.ARMV7, "gcc", ("-marm", "-Wl,--long-plt")),
        arm.Variant(
            "a64-be", arm.AARCH64_BE, "clang", ("-shared", "-fPIC", "-nostdlib", "-rtlib=none")
        ),
        arm.Variant("a32-be", arm.ARMEB, "clang", ("-shared", "-fPIC", "-nostdlib", "-rtlib=none")),
    ]
)
def test_plt_stubs_have_the_names_of_their_targets(variant, workload):
    program = variant.build(workload, "imports.c")
    code = instructions_by_function(variant.target, program)
    stubs = {address: name for address, name in code.items() if name.endswith("@plt")}
    stubs = stubs or stubs_of_lld(variant.target, program)

    _, *answers = variant.target.check("name_check", program, lines=stubs)

    assert "raise@plt" in stubs.values()
    assert [answer.split()[0] for answer in answers] == list(stubs.values())


@arm.each_target
def test_base_gives_the_same_results_for_any_word_size_and_byte_order(target):
    results = target.check("base_check")

    assert f"u32 {int.from_bytes(b'e qu', 'big'):x}" in results
    assert results == arm.X86_64.check("base_check")
