"""`make install`, and the man pages and completion that it installs."""

import os
import re
import shlex
from pathlib import Path

import machine
import pytest
from installing import files_below, make, run
from tmux import CTRL_U, ENTER, Terminal


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}")
    return folder


@pytest.fixture(scope="module")
def options(prefix):
    """Each command's options, as its help spells them."""
    hotline = prefix / "bin/hotline"
    listing = run(hotline, "--help").partition("Commands:\n")[2].partition("\n\n")[0]
    found = {}
    for command in re.findall(r"^  (\S+)", listing, re.M):
        rows = re.findall(r"^ {2,6}(-\w)?(?:, )?(--[\w-]+)?", run(hotline, "help", command), re.M)
        found[command] = {spelling for row in rows for spelling in row if spelling}
    assert {"-F", "--debug-dir", "--help"} < found["record"]
    assert {"-e", "--tool"} < found["trace"]
    return found


def test_install_stages_under_destdir_and_uninstall_takes_only_its_own(workdir):
    stage = workdir / "a stage"
    root = stage / "opt/r&d"
    others = {"bin/other", "share/man/man1/hotline-of-another.1"}
    for name in others:
        (root / name).parent.mkdir(parents=True)
        (root / name).touch()
    where = [f"DESTDIR={stage}", "PREFIX=/opt/r&d"]
    previous = os.umask(0o077)
    try:
        make("install", *where)
        make("install", *where)
    finally:
        os.umask(previous)

    installed = files_below(root)
    assert {name for name in installed - others if name.startswith("bin/")} == {
        "bin/hotline",
        "bin/hotline-agent",
    }
    assert all((root / name).stat().st_mode & 0o004 for name in installed)
    assert "--listen" in run(root / "bin/hotline-agent", "--help")
    assert (root / "share/doc/hotline/docs/../skills/hotline-profiling/SKILL.md").is_file()
    unit = (root / "lib/systemd/system/hotline-push.service").read_text()
    assert "ExecStart=/opt/r&d/bin/hotline " in unit

    make("uninstall", *where)
    assert files_below(stage) == {f"opt/r&d/{name}" for name in others}


def test_prefix_may_start_at_home_and_may_not_be_relative(workdir):
    make("install", "PREFIX=~/.local", env={"HOME": str(workdir)})
    assert (workdir / ".local/bin/hotline").is_file()
    assert "must be an absolute path" in make("install", "PREFIX=here", status=2)


def test_every_command_has_a_sound_man_page_with_every_option(prefix, options):
    machine.require_programs("mandoc")
    pages = prefix / "share/man/man1"

    def render(name):
        return re.sub(".\b", "", run("mandoc", "-Tascii", pages / name))

    assert files_below(pages) == {"hotline.1", *(f"hotline-{name}.1" for name in options)}
    assert run("mandoc", "-Tlint", "-Wwarning", *pages.iterdir()) == ""
    for command, spellings in options.items():
        assert f"hotline-{command}(1)" in render("hotline.1")
        assert spellings <= set(re.findall(r"-[\w-]+", render(f"hotline-{command}.1")))
    assert "hotline-agent (--listen" in render("hotline-agent.1")
    assert "hotline trace -l '*sleep*'" in render("hotline-trace.1")


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        (["completion"], "bash, zsh or fish"),
        (["completion", "csh"], "not for 'csh'"),
        (["manual", "recrod"], "did you mean 'record'"),
        (["manual", "top", "record"], "one command's name"),
    ],
)
def test_wrong_usage_is_explained(hotline, words, phrase):
    assert phrase in hotline.run(*words, status=2).stderr


def test_bash_and_fish_offer_every_option(prefix, options):
    machine.require_programs("fish")
    bash = 'source "$1"; COMP_WORDS=(hotline "$2" -) COMP_CWORD=2; _hotline hotline - "$2"'
    bash += '; printf "%s\\n" "${COMPREPLY[@]}"'
    fish = 'source $argv[1]; complete -C "hotline $argv[2] -"'
    for command, spellings in options.items():
        script = prefix / "share/bash-completion/completions/hotline"
        assert set(run("bash", "-c", bash, "bash", script, command).split()) == spellings
        script = prefix / "share/fish/vendor_completions.d/hotline.fish"
        offered = run("fish", "--no-config", "-c", fish, script, command)
        assert set(re.findall(r"^\S+", offered, re.M)) == spellings


# Each finds the installed file by itself, or is given the script. All make the prompt "ready>".
BASH = "PS1='ready> '; "
ZSH = "PS1='ready> '; fpath=({prefix}/share/zsh/site-functions $fpath); "
ZSH += "autoload -U compinit; compinit -u -D; bindkey -e"
FISH = "function fish_prompt; echo 'ready> '; end; set fish_autosuggestion_enabled 0; "
SHELLS = {
    "bash": ("bash --norc", BASH + "source /usr/share/bash-completion/bash_completion"),
    "bash-sourced": ("bash --norc", BASH + "source <(hotline completion bash)"),
    "zsh": ("zsh -f", ZSH),
    "zsh-sourced": ("zsh -f", ZSH.replace("{prefix}", "") + "; source <(hotline completion zsh)"),
    "fish": ("fish", FISH),
}

# What is typed before a tab, and what the tab adds.
COMPLETIONS = [
    ("hotline reco", "rd"),
    ("hotline help annot", "ate"),
    ("hotline completion z", "sh"),
    ("hotline record --freq", "uency"),
    ("hotline record --mode of", "f-cpu"),
    ("hotline record --mode=wa", "ll"),
    ("hotline record -a -e major", "-faults"),
    ("hotline record -F 99 -- hotline-age", "nt"),
    ("hotline record -- cat some.", "rec"),
    ("hotline report some.", "rec"),
    ("hotline report -f speed", "scope"),
    ("hotline report --sysroot som", "ewhere/"),
    ("hotline report --top 5 --weight=period some.", "rec"),
    ("hotline diff some.rec some.", "rec"),
    ("hotline some.", "rec"),
    ("hotline --sampler b", "pf"),
    ("hotline trace --tool runq-la", "tency"),
    ("hotline trace -B fu", "ll"),
    ("hotline trace --usdt", "-file-activation"),
    ("hotline-agent --allow-t", "race"),
    ("hotline-agent --sampler p", "erf"),
]


@pytest.fixture(params=SHELLS)
def shell(request, prefix, workdir, tmp_path):
    """Its home is not the test's folder, as it writes its history while that is deleted."""
    command, setup = SHELLS[request.param]
    machine.require_programs("tmux", command.split()[0])
    (workdir / "some.rec").touch()
    (workdir / "somewhere").mkdir()
    # Without this folder, fish would start a job that reads every man page.
    (tmp_path / ".local/share/fish/generated_completions").mkdir(parents=True)
    (workdir / "setup").write_text(setup.replace("{prefix}", str(prefix)))
    variables = [f"HOME={tmp_path}", f"PATH={prefix}/bin:/usr/bin:/bin", "TERM=screen"]
    variables += [f"XDG_DATA_DIRS={prefix}/share", "LC_ALL=C.UTF-8"]
    terminal = Terminal(prefix / "bin/hotline", workdir)
    terminal.press(f"exec env -i {shlex.join(variables)} {command}", ENTER)
    terminal.press("source ./setup", ENTER).wait_for("^ready>")
    yield terminal
    terminal.tmux("kill-server")


def test_tab_completes_in_a_real_shell(shell, spawn):
    for typed, added in COMPLETIONS:
        shell.press(CTRL_U, typed, "\t").wait_for(f"^ready> {re.escape(typed + added)}")

    # A tab ends the word if that is the id of a process, and begins no other.
    pid = spawn("cat").pid
    while list(Path("/proc").glob(f"{pid}?*")):
        pid = spawn("cat").pid
    for typed in (f"hotline record -p {pid}", f"hotline top {pid}"):
        shell.press(CTRL_U, typed, "\tx").wait_for(f"^ready> {typed} x")
