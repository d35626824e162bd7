# Shared by the scripts beside it.
# shellcheck shell=bash

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(cd "$top" && realpath -m "${BUILD:-build}")
HOTLINE=$(realpath -m "${HOTLINE:-$build/hotline}")
export HOTLINE
# No test, and no tool that one runs, may ask the developer's debuginfod servers.
unset DEBUGINFOD_URLS

note() {
    echo "${0##*/}: $*" >&2
}

die() {
    note "$@"
    exit 1
}

is_root() {
    ((EUID == 0))
}

# May ask for a password, which sudo then remembers.
can_be_root() {
    is_root || { command -v sudo >/dev/null && { sudo -n true 2>/dev/null || sudo -v; }; }
}

# as_root [NAME=VALUE]... CMD...
as_root() {
    if is_root; then env "$@"; else sudo env "$@"; fi
}

# Runs a command as root with our settings, then takes back what it wrote in the build folder.
as_root_in_tree() {
    local name status=0 settings=(PYTHONDONTWRITEBYTECODE=1 "PATH=$PATH:/usr/sbin:/sbin")

    for name in CI PERF NO_COLOR TSAN_OPTIONS "${!HOTLINE@}"; do
        [[ -v $name ]] && settings+=("$name=${!name}")
    done
    if is_root; then
        env "${settings[@]}" "$@"
        return
    fi
    # One sudo does both, as its memory of the password may not last. Without SUDO_UID, hotline
    # treats the command as root's own.
    # shellcheck disable=SC2016
    sudo env -u SUDO_UID -u SUDO_GID -u SUDO_USER "${settings[@]}" bash -c '
        owner=$1 folder=$2
        shift 2
        trap '\''chown -hR --from=0 "$owner" "$folder"'\'' EXIT
        "$@"' bash "$(id -u):$(id -g)" "$build" "$@" || status=$?
    return "$status"
}

apt_update() {
    as_root apt-get update -qq || note "some package lists could not be refreshed; going on"
}

# Prints DEBIAN_MIRROR, or the mirror that this machine uses.
debian_mirror() {
    local mirror

    # shellcheck disable=SC2016
    mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
    [[ $mirror ]] || die "this machine's apt knows no Debian mirror: set DEBIAN_MIRROR to one"
    echo "$mirror"
}

# Runs a function and sets `status`. Unlike `function || ...`, it stops at its first failure.
attempt() {
    set +e
    (
        set -e
        "$@"
    )
    status=$?
    set -e
}
