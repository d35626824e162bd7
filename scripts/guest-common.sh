# Shared by the scripts that start guests. Each defines `boot`, and sets `time_limit`.
# shellcheck shell=bash

clean_up() {
    local running

    mapfile -t running < <(jobs -pr)
    ((${#running[@]} == 0)) || kill "${running[@]}" 2>/dev/null || true
    wait
    rm -rf --one-file-system "$work"
}

make_work_folder() {
    work=$(mktemp -d)
    trap clean_up EXIT
    trap 'exit 130' INT
    trap 'exit 143' TERM
}

# gather_modules KERNEL_ROOT IMAGE MODULE...   Copies them and what they need, listed in load-order.
gather_modules() {
    local root=$1 image=$2 module

    shift 2
    mkdir -p "$image/modules"
    modprobe -d "$root" -S "$(ls "$root/lib/modules")" -a --show-depends "$@" |
        awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
        while read -r module; do
            xz -dcf "$module" >"$image/modules/${module##*/}.plain"
            echo "/modules/${module##*/}.plain"
        done >"$image/load-order"
}

boot_and_exit() {
    local qemu_status=0

    boot || qemu_status=$?
    if [[ -s $work/status ]]; then
        wait
        exit "$(<"$work/status")"
    fi
    tail -n 40 "$work/console" "$work/qemu.log" >&2 || true
    ((qemu_status != 124)) || { note "the guest was still running after ${time_limit:?} s" && exit 124; }
    die "the guest stopped before the command finished"
}
