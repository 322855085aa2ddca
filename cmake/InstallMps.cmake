# gpusolve-mps, which both the whole tree and a node's hooks have.

install(TARGETS gpusolve_mps DESTINATION bin)
install(FILES docs/man/gpusolve-mps.1 DESTINATION share/man/man1)
install(FILES packaging/completion.bash RENAME gpusolve-mps
        DESTINATION share/bash-completion/completions)
