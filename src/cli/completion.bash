# shellcheck shell=bash
# Completion for gpusolve. It needs nothing from the bash-completion package.

_gpusolve_words() {
    local command=$1 previous=$2 current=$3
    case $previous in
    --backend) echo auto cuda cpu ;;
    --engine) echo auto native vendor ;;
    --type) echo f32 f64 c64 c128 ;;
    --factor-type) echo auto same single ;;
    --peer) echo direct vendor ;;
    --mpi | --graphs) echo auto on off ;;
    --task) echo solve factor resolve inv logdet ;;
    --rhs) echo rowsum ;;
    --labels) echo yes no ;;
    --decimal) echo point comma ;;
    --batch-axis) echo first last ;;
    --kind) echo uniform dominant ill-conditioned singular wilkinson hilbert definite ;;
    --assume) echo general pos ;;
    --triangle) echo lower upper ;;
    bench) [[ $current == -* ]] && echo --help || echo single batch mixed replay graphs comm distributed ;;
    *)
        [[ $current == -* ]] || return 0
        case $command in
        solve | inv | logdet)
            echo --output --list --report --backend --engine --graphs --type --refine \
                --equilibrate --condition --no-check --strict --no-strict --mpi --assume --triangle \
                --quiet --labels --decimal --batch-axis --results --resume --part --journal --factor-type
            [[ $command != solve ]] || echo --rhs --logdet --distribute --grid
            ;;
        gen) echo --size --count --nrhs --type --kind --seed --solution --quiet ;;
        info) echo --json ;;
        selftest) echo --quick --sizes --backend --engine --type --factor-type --quiet ;;
        bench)
            echo --json --sizes --count --type --engine --graphs --peer --nrhs --row-major \
                --magma --task --assume --doubtful --repeats --no-peer --no-checked --no-keep --host \
                --factor-type --conditions
            ;;
        esac
        echo --help
        ;;
    esac
}

_gpusolve() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local words="solve inv logdet gen info selftest bench help --help --version"
    # Bash cuts --type=f32 into three words.
    if [[ $current == = ]]; then
        current=
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    if ((COMP_CWORD > 1)) && [[ $previous != help ]]; then
        words=$(_gpusolve_words "${COMP_WORDS[1]}" "$previous" "$current")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

# With no match, bash offers file names.
complete -o default -F _gpusolve gpusolve
