# Completion of hotline and hotline-agent for fish, from `hotline completion fish`.
set -g __hotline_commands

# Whether the line is for this command. With none named, it is for top.
function __hotline_runs -a command
    set -l words (commandline -opc)

    if contains -- "$words[2]" $__hotline_commands
        test $words[2] = $command
    else
        test $command = top
    end
end

# grep reads the names, as fish would complain of each process that ends meanwhile.
function __hotline_pids
    command grep -asH '' /proc/*/comm | string replace -rf '^/proc/(\d+)/comm:' '$1'\t
end

# Each of these takes a command's name, and then options of `complete`.
function __hotline_command -a command
    set -a __hotline_commands $command
    complete -c hotline -n 'test (count (commandline -opc)) = 1' -a $command $argv[2..-1]
end

function __hotline_option -a command
    complete -c hotline -n "__hotline_runs $command; and not contains -- -- (commandline -opc)" $argv[2..-1]
    if test $command = agent
        complete -c hotline-agent $argv[2..-1]
    end
end

function __hotline_operand -a command
    complete -c hotline -n "test (count (commandline -opc)) -gt 1; and __hotline_runs $command" $argv[2..-1]
end

complete -c hotline -e
complete -c hotline-agent -e
complete -c hotline -n 'test (count (commandline -opc)) -gt 1' -f
complete -c hotline-agent -f
complete -c hotline -n 'test (count (commandline -opc)) = 1' -s V -l version -d 'Show the version'
