#compdef hotline hotline-agent
# Completion for zsh, from `hotline completion zsh`.

# NAME:SUMMARY for each command, which also has a function.
typeset -ga _hotline_commands=()

# Every user's processes. zsh's own _pids lists only those of this terminal.
_hotline_pids() {
    local folder name
    local -a processes

    for folder in /proc/<->(N); do
        { read -r name <$folder/comm } 2>/dev/null && processes+=("${folder:t}:${(V)name}")
    done
    _describe -t processes process processes
}

_hotline() {
    local command=$words[2]

    if [[ ${service:t} == hotline-agent ]]; then
        _hotline_complete_agent
    elif ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then
        _describe -t commands command _hotline_commands || _files
    elif (($+functions[_hotline_complete_$command])); then
        shift words
        ((CURRENT--))
        _hotline_complete_$command
    else
        ((CURRENT == 2)) && compadd -- --version
        _hotline_complete_top
    fi
}
