# Completion of hotline and hotline-agent for bash, from `hotline completion bash`.
# shellcheck shell=bash

# Each command has a function, given an option, that sets `options`, `operands` and that option's
# `value`. The last two list words, and kinds such as @file.
_hotline_commands=''

# Adds those of the words and kinds in $1 that go with $word.
_hotline_offer() {
    local item found=() items processes

    IFS=' ' read -ra items <<<"$1"
    for item in "${items[@]}"; do
        found=()
        case $item in
        @text) ;;
        @file) compopt -o default 2>/dev/null ;;
        @folder) compopt -o dirnames 2>/dev/null ;;
        @host) mapfile -t found < <(compgen -A hostname -- "$word") ;;
        @program)
            compopt -o default 2>/dev/null
            [[ $word == */* ]] || mapfile -t found < <(compgen -c -- "$word")
            ;;
        @pid)
            # Where a file would do too, a digit asks for processes.
            [[ $word || $1 != *@file* ]] || continue
            processes=(/proc/[0-9]*)
            mapfile -t found < <(IFS=' ' && compgen -W "${processes[*]#/proc/}" -- "$word")
            ;;
        "$word"*) found=("$item") ;;
        esac
        COMPREPLY+=("${found[@]}")
    done
}

_hotline() {
    local word=$2 command=agent first=1 options='' operands='' value='' has_options=1 i typed

    COMPREPLY=()
    if [[ ${1##*/} != hotline-agent ]]; then
        if ((COMP_CWORD == 1)) && [[ $word != -* ]]; then
            _hotline_offer "$_hotline_commands @file"
            return
        fi
        ((COMP_CWORD > 1)) || _hotline_offer --version
        command=${COMP_WORDS[1]} first=2
        [[ "$_hotline_commands " == *" $command "* ]] || command=top first=1
    fi
    "_hotline_describe_$command" ''
    # bash makes three words of --mode=cpu, and of HOST:PORT.
    for ((i = first; i < COMP_CWORD; i++)); do
        typed=${COMP_WORDS[i]}
        if [[ $typed == [=:] ]]; then
            value=${value:-@text}
        elif [[ $value ]]; then
            value=''
        elif [[ $has_options && $typed == -- ]]; then
            has_options=''
        elif [[ $has_options && $typed == -?* ]]; then
            "_hotline_describe_$command" "$typed"
        elif [[ $operands == *@program* ]]; then
            # The rest is another command's. bash-completion knows how to hand it over.
            if declare -F _command_offset >/dev/null; then _command_offset "$i"; else _hotline_offer @file; fi
            return
        fi
    done
    if [[ $value ]]; then
        _hotline_offer "$value"
    elif [[ $has_options && ($word == -* || ! $operands) ]]; then
        _hotline_offer "$options"
    else
        _hotline_offer "$operands"
    fi
}
