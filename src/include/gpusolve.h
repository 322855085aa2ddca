/* gpusolve: dense A X = B by LU or Cholesky, on a GPU or the CPU, every answer checked.
 *
 * Threads   One thread at a time may use a context. Separate contexts are independent.
 * Memory    The arrays of one call are all in host memory, or (CUDA back end) all in device
 *           memory; the library tells which. A host call returns with the answer. A device call
 *           is enqueued on the caller's stream, can be captured, and once one like it has been
 *           made it neither synchronises nor allocates, but for the one that builds its graph.
 * Failure   A call returns an error only when it could not do its work; its outputs are then
 *           undefined. A singular system is no error: each system has its own gpusolve_result.
 * Growth    A struct that starts with `size` may gain fields. Set size to sizeof the struct and
 *           leave the rest zero for the defaults. NULL options mean all defaults.
 */
#ifndef GPUSOLVE_H
#define GPUSOLVE_H

#include "gpusolve_types.h" /* errors, number types, statuses and results */

#ifdef __cplusplus
extern "C" {
#endif

#define GPUSOLVE_API __attribute__((visibility("default")))

typedef struct gpusolve_context gpusolve_context;
typedef struct gpusolve_plan gpusolve_plan;

typedef enum gpusolve_backend {
    GPUSOLVE_BACKEND_AUTO = 0, /* CUDA; the CPU only where there is no GPU and none was allocated */
    GPUSOLVE_BACKEND_CPU = 1,
    GPUSOLVE_BACKEND_CUDA = 2
} gpusolve_backend;

typedef enum gpusolve_engine {
    GPUSOLVE_ENGINE_AUTO = 0,   /* the faster for this problem */
    GPUSOLVE_ENGINE_NATIVE = 1, /* our kernels: CUDA, up to gpusolve_info.native_max_n */
    GPUSOLVE_ENGINE_VENDOR = 2  /* cuSOLVER and cuBLAS; LAPACK on the CPU */
} gpusolve_engine;

typedef enum gpusolve_layout { GPUSOLVE_COLUMN_MAJOR = 0, GPUSOLVE_ROW_MAJOR = 1 } gpusolve_layout;

typedef enum gpusolve_method {
    GPUSOLVE_LU = 0,      /* with partial pivoting, for any A */
    GPUSOLVE_CHOLESKY = 1 /* for a symmetric or Hermitian A that is positive definite */
} gpusolve_method;

typedef enum gpusolve_task {
    GPUSOLVE_TASK_SOLVE = 0,          /* keeps the factors too, if given a place for them */
    GPUSOLVE_TASK_FACTOR = 1,         /* ignores nrhs, b and x. A non-finite A gives NaN factors */
    GPUSOLVE_TASK_SOLVE_FACTORED = 2, /* op(A) X = B from factors and pivots, ours or LAPACK's */
    GPUSOLVE_TASK_INVERT = 3          /* a solve whose B is the identity; ignores nrhs and b */
} gpusolve_task;

/* How the matrix of each system is found. */
typedef enum gpusolve_lookup {
    GPUSOLVE_STRIDED = 0, /* `stride` elements after the one before */
    GPUSOLVE_SHARED = 1,  /* all systems have the same one; only for inputs */
    GPUSOLVE_POINTERS =
        2 /* `data` is an array of pointers, in the same kind of memory as they are */
} gpusolve_lookup;

enum gpusolve_flag {
    /* Skip the checks and refinement. Singular and non-finite systems are still found. */
    GPUSOLVE_NO_CHECK = 1,
    /* Refine every answer to full precision, not only the doubtful ones. Needs the checks. */
    GPUSOLVE_REFINE = 2,
    /* Judge A with its columns balanced as well as its rows; rcond is then that matrix's. Not with
     * kept factors, where a transposed solve does it for each system that it examines. */
    GPUSOLVE_EQUILIBRATE = 4,
    /* A may be destroyed, which saves a copy. The checks read A, so it has effect only together
     * with GPUSOLVE_NO_CHECK. */
    GPUSOLVE_OVERWRITE_A = 8,
    /* By default a call is replayed as a CUDA graph once its shape has come up often. With these it
     * is from the first call, or never. The answers are the same to the bit. */
    GPUSOLVE_GRAPHS_ON = 16,
    GPUSOLVE_GRAPHS_OFF = 32,
    /* Make rcond as good as LAPACK's for every system. Otherwise it may be off by a factor of 100
     * where the system is far from trouble, and is that of balanced rows alone in a transposed
     * solve. Needs the checks. */
    GPUSOLVE_CONDITION = 64
};

typedef struct gpusolve_options {
    size_t size;
    gpusolve_engine engine;
    gpusolve_layout layout; /* of A, B, X and the factors; a gpusolve_problem has its own */
    uint64_t flags;         /* gpusolve_flag values, or'ed; unknown ones are refused */
    void *stream;           /* a cudaStream_t; NULL is the default stream */
    /* Optional, with an element a system, in the same kind of memory as the results. Each gets an
     * estimate from above of the relative error of x, for its worst column. That is infinite if no
     * digit is certain, and NaN if not measured. */
    double *error_estimates;
    gpusolve_method method;
    /* For Cholesky alone. The factor is L for GPUSOLVE_WHOLE and GPUSOLVE_LOWER, and U for
     * GPUSOLVE_UPPER, as LAPACK's potrf leaves them. It has no pivots, and the other triangle of
     * its array is neither read nor written. It is NaN if A is not positive definite. */
    gpusolve_triangle triangle;
    /* Only checked solves and inverses in double precision can have single-precision factors. Calls
     * that keep or take factors, give log-determinants, or set GPUSOLVE_REFINE,
     * GPUSOLVE_EQUILIBRATE or GPUSOLVE_CONDITION always get GPUSOLVE_FACTOR_SAME. */
    gpusolve_factor_type factor_type;
    int32_t reserved; /* 0 */
    /* Optional, and placed as error_estimates is. Each gets GPUSOLVE_FACTOR_SAME or
     * GPUSOLVE_FACTOR_SINGLE: the factors that x came from. */
    int32_t *factors_used;
} gpusolve_options;

typedef struct gpusolve_context_options {
    size_t size;
    gpusolve_backend backend;
    int32_t use_device;   /* 0: the calling thread's current CUDA device; 1: `device` */
    int32_t device;       /* a CUDA device number */
    int32_t threads;      /* CPU threads; 0: the cores that the process was given */
    int64_t memory_limit; /* most bytes of device memory to hold; 0: no limit */
} gpusolve_context_options;

/* `count` systems of one shape. A is n x n; B and X are n x nrhs. Leading dimensions (ld) and
 * strides between systems count elements, and 0 means packed. X may be B itself, with the same ld
 * and stride, and likewise lu may be A; no other arrays may overlap. */
typedef struct gpusolve_batch {
    size_t size;
    gpusolve_type type;
    int64_t n, nrhs, count;
    const void *a;
    int64_t lda, stride_a;
    const void *b;
    int64_t ldb, stride_b;
    void *x;
    int64_t ldx, stride_x;
    /* The factors as LAPACK's getrf or potrf leaves them, and LU's n pivots a system, from 1. */
    void *lu;
    int64_t ldlu, stride_lu;
    int32_t *pivots;
} gpusolve_batch;

/* One member of a mixed-size batch. */
typedef struct gpusolve_system {
    int64_t n, nrhs;
    const void *a;
    int64_t lda;
    const void *b;
    int64_t ldb;
    void *x;
    int64_t ldx;
} gpusolve_system;

/* One matrix for each system. ld and stride count elements, and 0 means packed. */
typedef struct gpusolve_operand {
    const void *data; /* written to, if the operand is an output */
    int64_t ld, stride;
    gpusolve_layout layout;
    gpusolve_lookup lookup;
} gpusolve_operand;

/* Any task on `count` systems. A is n x n; B and X are n x nrhs. X may be B itself, and the factors
 * may be A, if they are described alike; no other arrays may overlap. */
typedef struct gpusolve_problem {
    size_t size;
    gpusolve_task task;
    gpusolve_type type;
    gpusolve_transpose transpose; /* for GPUSOLVE_TASK_SOLVE_FACTORED by LU alone */
    int64_t n, nrhs, count;
    /* The checks of a solve from factors need the original A too. Where a is NULL or is the factors
     * themselves, systems end unchecked. */
    gpusolve_operand a, b, x;
    /* As LAPACK's getrf or potrf leaves them. LU has n pivots a system, counted from 1. Shared
     * factors share their pivots. Given pivots outside 1..n end a system non_finite. */
    gpusolve_operand factors;
    int32_t *pivots;
    /* Set for systems of mixed sizes, which are solved without keeping factors. It replaces n, nrhs
     * and all of a, b and x but their layouts. To be inverted, each has nrhs = n. The array is host
     * memory, free again on return. */
    const gpusolve_system *systems;

    /* An element a system, in device or pinned memory if the matrices are on the device. */
    gpusolve_result *results;
    double *error_estimates; /* optional, and takes the place of the options' */
    /* Optional, as LAPACK's: for a singular system its first zero pivot, counted from 1, or n where
     * rounding left none. For one that is not positive definite, the first pivot that is not
     * positive, or 0 if a whole A is not Hermitian. 0 for any other. */
    int32_t *info;
    /* Optional, with two numbers of the problem's type a system: the sign of det A, which has
     * modulus 1, and log |det A|. A zero pivot of LU gives 0 and minus infinity, and a matrix
     * without factors gives NaN. With nrhs = 0 there is no solve. Not with given factors. */
    void *logdets;
    int32_t *factors_used; /* optional, and takes the place of the options' */
} gpusolve_problem;

typedef struct gpusolve_info {
    size_t size;
    gpusolve_backend backend; /* CPU or CUDA */
    int32_t device;           /* CUDA device number; -1 on the CPU */
    char name[256];           /* of the GPU or the processor */
    char uuid[48];            /* GPU-...; empty on the CPU */
    int32_t architecture;     /* 90 for sm_90; 0 on the CPU */
    int32_t mps;              /* 1 if this process is a client of an MPS server */
    int32_t threads;
    int64_t memory;       /* bytes on the device or the host */
    int64_t native_max_n; /* 0 where the native engine cannot be chosen */
    /* Systems that each engine has solved, and device allocations made, since creation. */
    int64_t native_systems, vendor_systems, allocations;
    /* Since creation, of plans and of the cache: launches of a graph that was already there, graphs
     * built, graphs given new pointers, and graphs dropped from the cache. */
    int64_t graph_hits, graph_builds, graph_updates, graph_evictions;
    int64_t has_vendor_engine; /* 0 on a GPU in a slim build, or in one pruned for other GPUs */
} gpusolve_info;

typedef struct gpusolve_build_info {
    const char *version;
    const char *link;          /* "pruned", "slim", "shared" or "none" */
    const char *architectures; /* "sm_80,sm_90"; empty without CUDA */
    const char *cuda_version;  /* of the toolkit; empty without CUDA */
    int32_t has_cpu, has_cuda;
    const char *vendor_code; /* what pruning kept, as "sm_90,sm_90a"; empty unless pruned */
} gpusolve_build_info;

/* On failure *context is NULL. gpusolve_destroy waits for the context's work and takes NULL. */
GPUSOLVE_API gpusolve_error gpusolve_create(gpusolve_context **context,
                                            const gpusolve_context_options *options);
GPUSOLVE_API void gpusolve_destroy(gpusolve_context *context);

/* The cause of this thread's last error and, where there is one, the remedy. Never NULL. */
GPUSOLVE_API const char *gpusolve_last_message(void);

/* Does what the problem says. The next seven calls are short forms of it. */
GPUSOLVE_API gpusolve_error gpusolve_run(gpusolve_context *context, const gpusolve_problem *problem,
                                         const gpusolve_options *options);

/* One system. */
GPUSOLVE_API gpusolve_error gpusolve_solve(gpusolve_context *context, gpusolve_type type, int64_t n,
                                           int64_t nrhs, const void *a, int64_t lda, const void *b,
                                           int64_t ldb, void *x, int64_t ldx,
                                           gpusolve_result *result,
                                           const gpusolve_options *options);

/* A strided batch. The factors are kept if lu and pivots are set. `results` has an element a
 * system; in a device call it must be device or pinned memory. */
GPUSOLVE_API gpusolve_error gpusolve_solve_batch(gpusolve_context *context,
                                                 const gpusolve_batch *batch,
                                                 gpusolve_result *results,
                                                 const gpusolve_options *options);

/* Systems of any shapes. The `systems` array itself is host memory, free again on return. */
GPUSOLVE_API gpusolve_error gpusolve_solve_mixed(gpusolve_context *context, gpusolve_type type,
                                                 int64_t count, const gpusolve_system *systems,
                                                 gpusolve_result *results,
                                                 const gpusolve_options *options);

/* Writes lu and pivots from a, and ignores nrhs, b and x. A non-finite A gives NaN factors. */
GPUSOLVE_API gpusolve_error gpusolve_factor(gpusolve_context *context, const gpusolve_batch *batch,
                                            gpusolve_result *results,
                                            const gpusolve_options *options);

/* Solves op(A) X = B from lu and pivots, ours or LAPACK's. The checks need the original A: where
 * a is NULL or is lu itself, systems end unchecked. Pivots outside 1..n end a system non_finite. */
GPUSOLVE_API gpusolve_error gpusolve_solve_factored(gpusolve_context *context,
                                                    const gpusolve_batch *batch,
                                                    gpusolve_transpose transpose,
                                                    gpusolve_result *results,
                                                    const gpusolve_options *options);

/* Writes the inverse of a to x, and ignores nrhs and b. It keeps the factors as a solve does. */
GPUSOLVE_API gpusolve_error gpusolve_invert(gpusolve_context *context, const gpusolve_batch *batch,
                                            gpusolve_result *results,
                                            const gpusolve_options *options);

/* gpusolve_solve_batch, which also writes `logdets` as in gpusolve_problem. With nrhs = 0 it gives
 * those alone. */
GPUSOLVE_API gpusolve_error gpusolve_logdet(gpusolve_context *context, const gpusolve_batch *batch,
                                            void *logdets, gpusolve_result *results,
                                            const gpusolve_options *options);

/* A plan is one of the calls above, checked once and held as one CUDA graph with a workspace of its
 * own. Making it solves nothing. `transpose` is for GPUSOLVE_TASK_SOLVE_FACTORED alone, and
 * options->stream is not used. On failure *plan is NULL. A plan counts as a part of its context:
 * one thread at a time may use them, and it must be destroyed first. */
GPUSOLVE_API gpusolve_error gpusolve_plan_create(gpusolve_context *context, gpusolve_plan **plan,
                                                 const gpusolve_problem *problem,
                                                 const gpusolve_options *options);
GPUSOLVE_API gpusolve_error gpusolve_plan_batch(gpusolve_context *context, gpusolve_plan **plan,
                                                gpusolve_task task, gpusolve_transpose transpose,
                                                const gpusolve_batch *batch,
                                                gpusolve_result *results,
                                                const gpusolve_options *options);
GPUSOLVE_API gpusolve_error gpusolve_plan_mixed(gpusolve_context *context, gpusolve_plan **plan,
                                                gpusolve_type type, int64_t count,
                                                const gpusolve_system *systems,
                                                gpusolve_result *results,
                                                const gpusolve_options *options);

/* Solves what the arrays hold now, as the call would on `stream`, a cudaStream_t. */
GPUSOLVE_API gpusolve_error gpusolve_plan_run(gpusolve_plan *plan, void *stream);

/* Other arrays for later runs, of the same sizes and in the same kind of memory; ld and stride may
 * differ. The graph is updated, and runs already enqueued keep their arrays. Only a plan that had
 * no room for a copy of A waits for the device and builds it again. After an error it has its old
 * arrays, or cannot run. */
GPUSOLVE_API gpusolve_error gpusolve_plan_set(gpusolve_plan *plan, const gpusolve_problem *problem);
GPUSOLVE_API gpusolve_error gpusolve_plan_set_batch(gpusolve_plan *plan,
                                                    const gpusolve_batch *batch,
                                                    gpusolve_result *results);
GPUSOLVE_API gpusolve_error gpusolve_plan_set_mixed(gpusolve_plan *plan,
                                                    const gpusolve_system *systems,
                                                    gpusolve_result *results);

/* Runs that are enqueued still complete. Takes NULL. */
GPUSOLVE_API void gpusolve_plan_destroy(gpusolve_plan *plan);

/* Host memory that the context copies fastest: pinned on the CUDA back end. Any thread may call
 * these two at any time. Free before destroying the context; gpusolve_host_free takes NULL. */
GPUSOLVE_API gpusolve_error gpusolve_host_alloc(gpusolve_context *context, size_t bytes,
                                                void **memory);
GPUSOLVE_API void gpusolve_host_free(gpusolve_context *context, void *memory);

/* Set info->size first. */
GPUSOLVE_API gpusolve_error gpusolve_get_info(const gpusolve_context *context, gpusolve_info *info);
GPUSOLVE_API const gpusolve_build_info *gpusolve_get_build_info(void);

/* Visible GPUs. With none, it returns 0 and gpusolve_last_message says why. */
GPUSOLVE_API int gpusolve_device_count(void);
/* Describes a GPU without making a CUDA context on it. Set info->size first. */
GPUSOLVE_API gpusolve_error gpusolve_get_device_info(int device, gpusolve_info *info);

/* Bytes in one element; 0 for an unknown type. */
GPUSOLVE_API size_t gpusolve_type_size(gpusolve_type type);
/* "f64", "ill_conditioned" and so on; "unknown" for other values. */
GPUSOLVE_API const char *gpusolve_type_name(gpusolve_type type);
GPUSOLVE_API const char *gpusolve_status_name(int status);
/* 1e-6 in double precision and 1e-2 in single: the largest relative error of an x that is ok. */
GPUSOLVE_API double gpusolve_tolerance(gpusolve_type type);
/* min(16 n, 64 sqrt(n)) eps, where eps is 2^-52 or 2^-23: the largest backward error of a system
 * that is not inaccurate. */
GPUSOLVE_API double gpusolve_error_bound(gpusolve_type type, int64_t n);

#ifdef __cplusplus
}
#endif

#endif
