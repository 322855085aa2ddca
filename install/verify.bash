# shellcheck shell=bash
# Tries the staged tree before it is installed. verify_tree sets `caveat` to what it could not try.
# shellcheck disable=SC2154 # install.sh sets the options and the folders

# The command and the library each hold their own copy of the solver, so both are tried.
verify_on_gpu() {
    local sweep=(selftest --backend cuda)
    [[ $verify == full ]] || sweep+=(--quick)
    say "Verifying on the GPU: gpusolve ${sweep[*]}"
    "$stage/bin/gpusolve" "${sweep[@]}" &&
        "$(sed -n 's/^CMAKE_C_COMPILER:[A-Z]*=//p' "$build/CMakeCache.txt")" -std=c11 \
            "$stage/share/gpusolve/examples/host.c" -I"$stage/include" -L"$stage/lib" -lgpusolve \
            -o "$scratch/host" &&
        LD_LIBRARY_PATH=$stage/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "$scratch/host" >/dev/null
}

verify_tree() {
    local failed="verification failed, so nothing was installed and $destdir$prefix is as it was"
    local remedy
    printf -v remedy 'To verify it on a compute node, load the module as below, then:\n    sbatch %q' \
        "$prefix/share/gpusolve/jobscripts/verify.sbatch"
    [[ $link != none ]] || remedy="To verify it, run: gpusolve selftest"
    caveat=''
    [[ $verify == none ]] || "$stage/bin/gpusolve-mps" --version >/dev/null || die "$failed"
    if [[ $verify == none ]]; then
        caveat="This build is unverified. $remedy"
    elif [[ $link != none ]] && has_gpu; then
        verify_on_gpu || die "$failed. If $arch is meant for another machine, add --verify none."
        [[ $arch != *,* ]] || caveat="Of $arch, only this GPU's code is verified. $remedy"
    else
        if [[ $cpu == ON ]]; then
            say "Verifying on the CPU: gpusolve selftest --backend cpu --quick"
            "$stage/bin/gpusolve" selftest --backend cpu --quick || die "$failed"
        else
            "$stage/bin/gpusolve" --version || die "$failed"
        fi
        [[ $link == none ]] || caveat="There is no GPU here, so the GPU build is unverified.
    $remedy"
    fi
    [[ $link != none ]] || ! has_gpu ||
        caveat+="${caveat:+$'\n'    }This machine has a GPU, which a build without CUDA cannot use."
}
