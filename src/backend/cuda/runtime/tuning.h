/* Every tuning number of the CUDA back end. They were measured on sm_90 and serve all
 * architectures until another is measured. */
#ifndef GPUSOLVE_BACKEND_CUDA_RUNTIME_TUNING_H
#define GPUSOLVE_BACKEND_CUDA_RUNTIME_TUNING_H

enum {
    /* The warp kernels give a system one lane a row, so a warp bounds n. */
    WARP_MAX_N = 32,
    WARP_THREADS = 128,
    /* Registers that a thread needs beside its row; they set the blocks a multiprocessor. */
    WARP_SPARE_REGISTERS = 30,
    /* About so many threads start while one waits for memory. */
    WARP_PREFETCH_THREADS = 65536,
    /* The warp kernel gives all right-hand sides of a system one warp, so it needs systems to fill
     * the card. It beats the blocked kernels up to so many, and so many more for each system. */
    WARP_MAX_RHS = 32,
    WARP_MAX_RHS_PER_SYSTEM = 3,

    /* The attempts give a system a thread up to the first size, and in FP64 a part of a warp up to
     * the second. */
    THREAD_MAX_N = 4,
    ROWS_MAX_N = 48,
    ROWS_SPARE_REGISTERS = 44,
    ROWS_FEWEST_SPARE_REGISTERS = 26,
    /* A solve from factors gives each system more warps while a multiprocessor has too few. */
    RESOLVE_MAX_THREADS = 512,
    RESOLVE_THREADS_WANTED = 900,
    RESOLVE_PROBE_ROUNDS = 5,
    /* From so many systems, it pays to list the pending ones for the warp kernel. So many warps for
     * each multiprocessor then go through them. */
    PENDING_LIST_MIN_COUNT = 8192,
    PENDING_WARPS = 24,
    PENDING_SHARE = 16, /* teams after an attempt suit one system in so many */
    /* Up to so many warps for each multiprocessor, the warp kernel makes LU's attempt itself. The
     * second is for double precision on cards with little of it, and comes from a model. */
    AT_ONCE_WARPS = 12,
    AT_ONCE_SLOW_DOUBLES_WARPS = 1,

    /* The blocked kernels factor strips of columns in registers, so many rows a thread. */
    STRIP = 8,
    STRIP_ROWS_PER_THREAD = 2,
    BLOCK_MAX_THREADS = 256,
    BLOCKS_PER_MULTIPROCESSOR = 2,
    F32_SCREENED_BLOCK_MAX_N = 96,
    /* In FP64, systems of these sizes share a multiprocessor only if they come in halves. */
    HALVES_MIN_N = 113,
    HALVES_MAX_N = 128,
    /* From these sizes, several right-hand sides go in slabs. */
    SLAB_MIN_N = 17,
    SLAB_GIVEN_LU_MAX_N = 80,  /* beyond it, too few blocks share a multiprocessor */
    SLAB_TWO_WARPS_MAX_N = 64, /* for a lone slab */
    SLAB_FOUR_WARPS_MAX_N = 88,
    SLAB_MAX_THREADS = 256,
    TILED_MAX_THREADS = 512,
    TILED_CROWD = 32, /* from so many systems, their updates count for more than their chains */
    TILED_WAVE_SYSTEMS = 10,          /* go through their tiles together, for each resident block */
    THREADS_PER_MULTIPROCESSOR = 384, /* wanted of all its blocks together */
    WIDEST_TILE = 32,
    NARROWEST_SHARED_TILE = 16,
    /* Shared memory that the kernels declare, beside their tiles. */
    DECLARED_SHARED_BYTES = 6 << 10,
    LEAST_SHARED_ROOM = (64 << 10) - DECLARED_SHARED_BYTES, /* of any card */

    /* Systems above this size go one at a time, panel by panel, if they are this few or this large.
     */
    LARGE_MIN_N = 1024,
    LARGE_FACTORED_MIN_N = 256,
    LARGE_MOST_SYSTEMS = 4,
    LARGE_ALWAYS_N = 4096,
    LARGE_ROWS_PER_SYSTEM = 512, /* one system for each so many rows counts as few, too */
    C128_VENDOR_MIN_N = 12000,   /* for auto, with checks */
    /* In a mixed batch they do above this size. */
    MIXED_MAX_N = 2048,
    LARGEST_CLUSTER = 16,
    PANEL_FEWEST_THREADS = 256,
    /* So many right-hand sides are solved one by one, and more with matrix products. */
    FEW_RHS = 4,
    PRODUCT_ROWS_PER_RHS = 4, /* from so many, the residuals are worth copying A for a product */
    PANEL_ROWS_PER_BLOCK = 256,
    /* Wide panels suit the trailing update, and narrow ones the chain of panels. */
    WIDEST_PANEL = 512,
    NARROW_PANEL = 256,
    LEAN_PANEL = 128, /* under a tight memory limit */
    WIDE_PANEL_ROWS = 7000,
    ROW_MAJOR_MIN_N = 3500, /* from here on, cheap swaps pay for a transposition */
    /* Below these many rows that chain is worth a second cluster, and a third. */
    CHAIN_BOUND_ROWS = 14000,
    CHAIN_ALONE_ROWS = 5000,
    /* Beside a product that is split into halves, the panels are always the longer part. */
    SPLIT_PANEL_CLUSTERS = 3,
    TALL_PANEL_ROWS_PER_THREAD = 4, /* in single precision */
    /* So many rows are factored as one panel, by the whole card. */
    LAST_PANEL_ROWS = 2048,

    /* A Cholesky factor above this size is made in panels, with a large product between, until so
     * many rows are left. The others are for a product that is split into halves. */
    CHOLESKY_PANELS_MIN_N = 4096,
    CHOLESKY_PANEL = 2048,
    CHOLESKY_LAST_PANEL = 6000,
    CHOLESKY_SPLIT_PANEL = 512,
    CHOLESKY_SPLIT_LAST_PANEL = 4096,
    CHOLESKY_WAVE_SYSTEMS = 4,   /* go through their tiles together, for each multiprocessor */
    CHOLESKY_GUESS_MAX_N = 1024, /* beyond it a guess at the rows gains too little for its risk */

    /* Our own matrix product takes large tiles from so many for each multiprocessor. A block takes
     * a run of them, as long as that leaves enough waves to even out the last. */
    GEMM_LARGE_TILE_WAVES = 4,
    GEMM_LONGEST_RUN = 8,
    GEMM_LEAST_WAVES = 24,
    GEMM_BAND_TILES = 16,

    /* Single-precision products are split into halves from so many multiplications. */
    SPLIT_LEAST_PRODUCTS = 1 << 30,
    SPLIT_TILE_ROWS = 256,
    SPLIT_MOST_DEPTH = 1024, /* in real numbers */
    SPLIT_SHARED_BYTES = 144 << 10,

    /* Single-precision factors pay from this size, and so many rows more for each right-hand side.
     * The last two are for cards with little FP64, and come from a model. */
    SINGLE_MIN_N = 10500,
    SINGLE_COMPLEX_MIN_N = 6500,
    SINGLE_ROWS_PER_RHS = 300,
    SINGLE_SLOW_DOUBLES_MIN_N = 4096,
    SINGLE_SLOW_DOUBLES_ROWS_PER_RHS = 40,
    /* A large single-precision LU that fails the screen is refined like those, within these. */
    REFINING_MIN_N = 3000,
    REFINING_MOST_RHS = 32,
    REFINING_TILE = 64,

    /* cuBLAS's batched calls beat a cuSOLVER loop from one system for each so many rows. */
    BATCHED_ROWS_PER_SYSTEM = 80,
    BATCHED_MAX_N = 2048,
    BATCHED_WORKSPACE_BYTES = 1 << 30,
    /* The native engine's workspace stays within this part of the card's memory. */
    NATIVE_WORKSPACE_SHARE = 20,

    /* Elements that make it worth one more block in a system's team. */
    TEAM_ELEMENTS_PER_BLOCK = 16384,
    TEAM_BLOCKS_PER_MULTIPROCESSOR = 2,
    TEAM_LARGEST_CLUSTER = 8,
    TEAM_SPARED_SHARE = 16, /* the whole grid leaves one of so many multiprocessors alone */
    /* A lone system above this size gets the whole grid, not a cluster. */
    TEAM_CLUSTER_MAX_N = 1024,
    /* From so many right-hand sides, a team refines them by matrix products. Where it cannot, up to
     * so many blocks each refine columns of their own. */
    TEAM_FEW_COLUMNS = 32,
    TEAM_SPARE_COLUMNS = 512,

    /* The teams that examine systems go round, if they would fill the card more often than this. */
    EXAMINATION_WAVES = 4,
    /* From this size, several warps share a piece of a residual if a multiprocessor has too few. */
    RESIDUAL_SPLIT_MIN_N = 96,
    RESIDUAL_WARPS_WANTED = 32,

    /* Building a graph costs about as much as this many launches of it save. */
    CACHE_CALLS_BEFORE_BUILD = 24,
    CACHE_GRAPHS = 32,
    /* A full cache gives up only a graph that this many calls have passed by. */
    CACHE_IDLE_CALLS = 4096,

    /* Up to here a kernel copies a message to or from the host sooner than a copy engine. */
    STEP_KERNEL_MOST_BYTES = 256 << 10,

    /* Host data goes over in pieces. Larger systems need larger ones to fill the card. */
    PIECE_BYTES_SMALL_N = 16 << 20,
    PIECE_BYTES_LARGE_N = 256 << 20,
    /* In a mixed batch, a shape with so many members goes as a batch of its own. */
    POOLED_MOST_ALIKE = 256,
    /* What a pooled member takes on the device beside its arrays, about. */
    POOLED_OVERHEAD_BYTES = 256,
    /* One thread copies about a sixth of what the link carries. */
    BOUNCE_MOST_THREADS = 8,
    BOUNCE_BYTES_PER_THREAD = 4 << 20,
    /* Large buffers use the link best, but pinning one costs as much as several copies of it. */
    BOUNCE_LEAST_BYTES = 512 << 10,
    BOUNCE_MOST_BYTES = 4 << 20,
    BOUNCE_WINDOWS_PER_THREAD = 8,
};

#endif
