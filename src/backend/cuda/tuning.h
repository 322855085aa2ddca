/* Every tuning number of the CUDA back end. They were measured on sm_90 and serve all
 * architectures until another is measured. */
#ifndef GPUSOLVE_BACKEND_CUDA_TUNING_H
#define GPUSOLVE_BACKEND_CUDA_TUNING_H

enum {
    /* The fused kernels give a system one lane a row, so a warp bounds n. */
    FUSED_MAX_N = 32,
    FUSED_THREADS = 128,
    /* Registers that a thread needs beside its row; they set the blocks a multiprocessor. */
    FUSED_SPARE_REGISTERS = 30,
    /* The fused kernel takes right-hand sides one at a time, so it needs systems to fill the card.
     * It beats the vendor's triangular solves up to so many, and so many more for each system. */
    FUSED_MAX_RHS = 32,
    FUSED_MAX_RHS_PER_SYSTEM = 3,

    /* cuBLAS's batched calls beat a cuSOLVER loop from one system for each so many rows. */
    BATCHED_ROWS_PER_SYSTEM = 80,
    BATCHED_MAX_N = 2048,
    BATCHED_WORKSPACE_BYTES = 1 << 30,

    /* Elements that make it worth one more block in a team that spans the grid. */
    TEAM_ELEMENTS_PER_BLOCK = 16384,
    TEAM_BLOCKS_PER_MULTIPROCESSOR = 2,

    /* Host data goes over in pieces. The vendor engine needs larger ones to fill the card. */
    PIECE_BYTES_SMALL_N = 16 << 20,
    PIECE_BYTES_LARGE_N = 256 << 20,
    BOUNCE_BYTES = 4 << 20,
};

#endif
