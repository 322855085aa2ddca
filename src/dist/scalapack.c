/* ScaLAPACK, with 32-bit integers. */
#include <dlfcn.h>

#include "dist/vendor.h"

enum { DESCRIPTOR = 9, DENSE = 1, TYPES = GPUSOLVE_C128 + 1 };

static struct {
    int (*take_ranks)(MPI_Comm ranks);
    void (*release_ranks)(int handle);
    void (*open_grid)(int *context, const char *order, int rows, int columns);
    void (*close_grid)(int context);
    void (*getrf[TYPES])(const int *m, const int *n, void *a, const int *ia, const int *ja,
                         const int *descriptor, int *pivots, int *info);
    void (*potrf[TYPES])(const char *side, const int *n, void *a, const int *ia, const int *ja,
                         const int *descriptor, int *info, size_t side_length);
} scalapack;

static const struct library_symbol SYMBOLS[] = {
    {"Csys2blacs_handle", &scalapack.take_ranks},
    {"Cfree_blacs_system_handle", &scalapack.release_ranks},
    {"Cblacs_gridinit", &scalapack.open_grid},
    {"Cblacs_gridexit", &scalapack.close_grid},
    {"psgetrf_", &scalapack.getrf[GPUSOLVE_F32]},
    {"pdgetrf_", &scalapack.getrf[GPUSOLVE_F64]},
    {"pcgetrf_", &scalapack.getrf[GPUSOLVE_C64]},
    {"pzgetrf_", &scalapack.getrf[GPUSOLVE_C128]},
    {"pspotrf_", &scalapack.potrf[GPUSOLVE_F32]},
    {"pdpotrf_", &scalapack.potrf[GPUSOLVE_F64]},
    {"pcpotrf_", &scalapack.potrf[GPUSOLVE_C64]},
    {"pzpotrf_", &scalapack.potrf[GPUSOLVE_C128]},
    {0}};

static const char *find_flaw(void *handle)
{
    void *theirs = dlsym(handle, "PMPI_Comm_dup");
    return theirs && (uintptr_t)theirs != (uintptr_t)PMPI_Comm_dup
               ? "was built for another MPI than gpusolve was"
               : NULL;
}

/* No soname tells which MPI it was built for, so none is tried. */
static struct library library = {.title = "ScaLAPACK",
                                 .variable = "GPUSOLVE_SCALAPACK",
                                 .built_with = BUILD_SCALAPACK,
                                 .symbols = SYMBOLS,
                                 .find_flaw = find_flaw};

static gpusolve_error factor(struct vendor_job *job)
{
    const int n = (int)job->order, block = (int)smaller(job->block, n), one = 1;
    int handle = scalapack.take_ranks(job->ranks), context = handle;
    scalapack.open_grid(&context, "Row", job->rows.places, job->columns.places);
    const int descriptor[DESCRIPTOR] = {DENSE, context, n, n, block, block, 0, 0, (int)job->a.ld};
    if (job->is_cholesky)
        scalapack.potrf[job->type]("L", &n, job->a.data, &one, &one, descriptor, &job->info, 1);
    else
        scalapack.getrf[job->type](&n, &n, job->a.data, &one, &one, descriptor, job->pivots,
                                   &job->info);
    scalapack.close_grid(context);
    scalapack.release_ranks(handle);
    return job->info < 0 ? message_set(GPUSOLVE_ERROR_UNSUPPORTED,
                                       "ScaLAPACK refused its argument %d", -job->info)
                         : GPUSOLVE_SUCCESS;
}

const struct vendor_solver vendor_scalapack = {
    .library = &library, .widest_block = 128, .most_elements = INT32_MAX, .factor = factor};
