# What the agents and the packages are built from. Source common.sh first.
# shellcheck shell=bash disable=SC2034

# Debian 13, for an mbedTLS that still gets fixes.
source_packages=(trixie/{libzstd,zlib,xz-utils,elfutils,libbpf,jansson,mbedtls} bookworm/libiberty)
cache=${HOTLINE_AGENT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/hotline-agents}

find_zig() {
    zig=$(command -v zig) && return
    zig=$cache/zig/bin/zig
    [[ ! -x $zig ]] || return 0
    command -v micromamba >/dev/null ||
        die "agents are built with zig 0.15: put it on the PATH, or install micromamba to fetch it"
    micromamba create -q -y -p "$cache/zig" -c conda-forge zig=0.15 >&2
}
