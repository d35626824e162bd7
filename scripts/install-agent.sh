#!/bin/sh
# Installs hotline-agent on the machine that runs this. It needs curl or wget, and no root.
#
# usage: install-agent.sh [URL [FOLDER]]
#
# URL, or HOTLINE_UPDATE_URL, is a folder that has SHA256SUMS and the builds of `make agents`.
# FOLDER, or HOTLINE_INSTALL_DIR, is ~/.hotline/bin by default.
set -eu

fail() {
    echo "install-agent: $1" >&2
    exit "${2:-1}"
}

has() {
    command -v "$1" >/dev/null 2>&1
}

# Whether byte $1 of the shell's ELF header is 2: at 4 that means 64 bits, and at 5 big-endian.
shell_has_two_at() {
    [ "$(dd if=/bin/sh bs=1 skip="$1" count=1 2>/dev/null)" = "$(printf '\002')" ]
}

choose_build() {
    system=$(uname -s)
    machine=$(uname -m)
    [ "$system" = Linux ] || fail "this is $system, and the agent needs Linux"
    case $machine in
    x86_64) build=x86_64 ;;
    aarch64* | armv7* | armv8*)
        # A 64-bit kernel often runs 32-bit programs, and an agent unwinds those of its own kind.
        if shell_has_two_at 4; then
            if shell_has_two_at 5; then build=aarch64_be; else build=aarch64; fi
        else
            if shell_has_two_at 5; then build=armeb; else build=armv7; fi
        fi
        ;;
    *) fail "there is no agent for $machine, only for x86_64, aarch64, aarch64_be, armv7 and armeb" ;;
    esac
}

download() {
    if has curl; then
        case $url in
        https://*) redirections='=https' ;;
        *) redirections='=http,https' ;;
        esac
        curl -fsSL --proto-redir "$redirections" -o "$work/$1" "$url/$1"
    elif has wget; then
        wget -q -O "$work/$1" "$url/$1"
    else
        fail "there is neither curl nor wget here; use hotline push-agent from another machine"
    fi || fail "cannot download $url/$1"
}

verify() {
    if has sha256sum; then
        digest=$(sha256sum <"$work/$1")
    elif has openssl; then
        digest=$(openssl dgst -sha256 -r <"$work/$1")
    else
        fail "there is neither sha256sum nor openssl here, to check the download with"
    fi
    grep -qiE "${digest%% *} [ *](.*/)?$1[[:space:]]*\$" "$work/SHA256SUMS" ||
        fail "$1 does not match SHA256SUMS, so nothing was installed"
}

# All is in functions, so that a download of this script that is cut short does nothing.
main() {
    url=${1:-${HOTLINE_UPDATE_URL:-${PERFLENS_UPDATE_URL:-}}}
    url=${url%/}
    folder=${2:-${HOTLINE_INSTALL_DIR:-${HOME:-.}/.hotline/bin}}
    case $url in
    http://* | https://*) ;;
    *) fail "give the URL of the folder that has the builds: install-agent.sh URL [FOLDER]" 2 ;;
    esac
    choose_build
    name=hotline-agent-linux-$build
    work=$folder/.hotline-$$.tmp
    { mkdir -p -- "$folder" && mkdir -- "$work"; } ||
        fail "cannot write to $folder; name another folder after the URL"
    trap 'rm -rf -- "$work"' EXIT
    trap 'exit 1' HUP INT TERM
    download SHA256SUMS
    download "$name"
    verify "$name"
    chmod 755 "$work/$name"
    version=$("$work/$name" --version </dev/null) ||
        fail "$name does not run from $folder, so nothing was installed"
    mv -f "$work/$name" "$folder/hotline-agent"
    echo "Installed $version for $build. Start it with: $folder/hotline-agent --listen"
}

main "$@"
