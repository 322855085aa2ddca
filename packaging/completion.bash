# shellcheck shell=bash
# Completion for gpusolve-mps. It needs nothing from the bash-completion package.

_gpusolve_mps_words() {
    local command=$1 previous=$2
    case $previous in
    --map) echo cyclic block numa ;;
    --threads | --memory) echo share ;;
    --config | --job | --uid | --gpus | --gpu | --per-gpu) ;;
    *)
        case $command in
        '') echo start stop exec task-prolog status doctor --config --version ;;
        start) echo --job --uid --gpus ;;
        stop) echo --job ;;
        exec) echo --map --gpu --threads --memory --per-gpu --start --optional -- ;;
        status) echo --json --check ;;
        esac
        echo --help
        ;;
    esac
}

_gpusolve_mps() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command='' i
    COMPREPLY=()
    for ((i = 1; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        --)
            ((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$current")
            return 0
            ;;
        start | stop | exec | task-prolog | status | doctor)
            [[ -n $command || ${COMP_WORDS[i - 1]} =~ ^(--config|=)$ ]] || command=${COMP_WORDS[i]}
            ;;
        esac
    done
    # Bash cuts --map=numa into three words.
    if [[ $current == = ]]; then
        current=
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    local words
    words=$(_gpusolve_mps_words "$command" "$previous")
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

# With no match, bash offers file names.
complete -o default -F _gpusolve_mps gpusolve-mps
