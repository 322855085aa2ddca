/* cuSOLVERMp, from release 0.7, where it runs on NCCL. Its header is not needed to build. */
#include <dlfcn.h>
#include <stdlib.h>

#include "comm/nccl_library.h"
#include "dist/vendor.h"

/* The values of CUDA's and cuSOLVERMp's enums. */
enum { GRID_BY_ROWS = 1, FILL_LOWER = 0, STATUS_NO_MEMORY = 2, STATUS_INTERNAL_ERROR = 7 };
static const int DATA_TYPES[] = {
    [GPUSOLVE_F32] = 0, [GPUSOLVE_F64] = 1, [GPUSOLVE_C64] = 4, [GPUSOLVE_C128] = 5};

static struct {
    int (*create)(void **handle, int device, void *stream);
    int (*destroy)(void *handle);
    int (*create_grid)(void *handle, void **grid, void *ranks, int32_t rows, int32_t columns,
                       int mapping);
    int (*destroy_grid)(void *grid);
    int (*describe)(void **descriptor, void *grid, int type, int64_t m, int64_t n, int64_t mb,
                    int64_t nb, uint32_t first_row, uint32_t first_column, int64_t ld);
    int (*forget)(void *descriptor);
    int (*getrf_sizes)(void *handle, int64_t m, int64_t n, void *a, int64_t ia, int64_t ja,
                       void *descriptor, int64_t *pivots, int type, size_t *on_device,
                       size_t *on_host);
    int (*getrf)(void *handle, int64_t m, int64_t n, void *a, int64_t ia, int64_t ja,
                 void *descriptor, int64_t *pivots, int type, void *device_work, size_t on_device,
                 void *host_work, size_t on_host, int *info);
    int (*potrf_sizes)(void *handle, int side, int64_t n, const void *a, int64_t ia, int64_t ja,
                       void *descriptor, int type, size_t *on_device, size_t *on_host);
    int (*potrf)(void *handle, int side, int64_t n, void *a, int64_t ia, int64_t ja,
                 void *descriptor, int type, void *device_work, size_t on_device, void *host_work,
                 size_t on_host, int *info);
} mp;

static const struct library_symbol SYMBOLS[] = {{"cusolverMpCreate", &mp.create},
                                                {"cusolverMpDestroy", &mp.destroy},
                                                {"cusolverMpCreateDeviceGrid", &mp.create_grid},
                                                {"cusolverMpDestroyGrid", &mp.destroy_grid},
                                                {"cusolverMpCreateMatrixDesc", &mp.describe},
                                                {"cusolverMpDestroyMatrixDesc", &mp.forget},
                                                {"cusolverMpGetrf_bufferSize", &mp.getrf_sizes},
                                                {"cusolverMpGetrf", &mp.getrf},
                                                {"cusolverMpPotrf_bufferSize", &mp.potrf_sizes},
                                                {"cusolverMpPotrf", &mp.potrf},
                                                {0}};

/* Earlier releases have the same soname, and take a communicator of libcal. */
static const char *find_flaw(void *handle)
{
    return dlsym(handle, "cal_comm_create") ? "is older than cuSOLVERMp 0.7" : NULL;
}

static struct library library = {.title = "cuSOLVERMp",
                                 .variable = "GPUSOLVE_CUSOLVERMP",
                                 .built_with = BUILD_CUSOLVERMP,
                                 .soname = "libcusolverMp.so.0",
                                 .symbols = SYMBOLS,
                                 .find_flaw = find_flaw};

/* Connecting the ranks takes seconds, so the communicator keeps this. */
struct session {
    const struct direct_calls *gpu;
    void *streams;
    void *stream, *info; /* on the device */
    void *ranks, *handle, *grid;
    int grid_rows;

    /* Of one factorisation. On the device, the pivots come before the workspace. */
    void *descriptor, *device_memory, *spare_stream, *host_work;
    int64_t *pivots;
    size_t pivot_bytes, on_device, on_host;
};

static gpusolve_error check(int status, const char *call)
{
    if (status == STATUS_NO_MEMORY)
        return message_set(GPUSOLVE_ERROR_MEMORY, "%s found no memory", call);
    return status ? message_set(GPUSOLVE_ERROR_DEVICE,
                                "%s failed with status %d; CUSOLVERMP_LOG_LEVEL=1 tells more", call,
                                status)
                  : GPUSOLVE_SUCCESS;
}

static void end_factorisation(struct session *session)
{
    if (session->descriptor)
        (void)mp.forget(session->descriptor);
    session->gpu->close(session->streams, session->device_memory, session->spare_stream);
    free(session->host_work);
    free(session->pivots);
    session->descriptor = session->device_memory = session->spare_stream = NULL;
    session->host_work = session->pivots = NULL;
}

static void end_grid(struct session *session)
{
    if (session->grid)
        (void)mp.destroy_grid(session->grid);
    if (session->handle)
        (void)mp.destroy(session->handle);
    session->grid = session->handle = NULL;
}

static gpusolve_error end_session(void *opaque, int device)
{
    struct session *session = opaque;
    (void)device;
    end_factorisation(session);
    end_grid(session);
    if (session->ranks)
        (void)nccl.destroy(session->ranks);
    session->gpu->close(session->streams, session->info, session->stream);
    return GPUSOLVE_SUCCESS;
}

static void close_session(void *opaque)
{
    struct session *session = opaque;
    (void)session->gpu->visit(session->streams, end_session, session);
    free(session);
}

static gpusolve_error connect_ranks(const struct vendor_job *job, struct session *session)
{
    int rank = job->rows.place * job->columns.places + job->columns.place;
    struct {
        int result;
        struct nccl_id id;
    } start = {0};
    if (rank == 0)
        start.result = nccl.get_unique_id(&start.id);
    MPI_Bcast(&start, sizeof start, MPI_BYTE, 0, job->ranks);
    void *ranks = NULL;
    int result = start.result ? start.result
                              : nccl.init_rank(&ranks, job->rows.places * job->columns.places,
                                               start.id, rank);
    session->ranks = result ? NULL : ranks;
    return nccl_check(result);
}

static gpusolve_error open_grid(void *opaque, int device)
{
    const struct vendor_job *job = opaque;
    struct session *session = job->session;
    if (session->grid && session->grid_rows == job->rows.places)
        return GPUSOLVE_SUCCESS;
    end_grid(session);
    session->grid_rows = job->rows.places;
    gpusolve_error error =
        check(mp.create(&session->handle, device, session->stream), "cusolverMpCreate");
    return error ? error
                 : check(mp.create_grid(session->handle, &session->grid, session->ranks,
                                        job->rows.places, job->columns.places, GRID_BY_ROWS),
                         "cusolverMpCreateDeviceGrid");
}

static gpusolve_error allocate(const struct vendor_job *job, struct session *session)
{
    int type = DATA_TYPES[job->type];
    int64_t n = job->order;
    gpusolve_error error = check(mp.describe(&session->descriptor, session->grid, type, n, n,
                                             job->block, job->block, 0, 0, job->a.ld),
                                 "cusolverMpCreateMatrixDesc");
    /* Any address but NULL says that there will be pivots. */
    if (!error)
        error = check(
            job->is_cholesky
                ? mp.potrf_sizes(session->handle, FILL_LOWER, n, job->a.data, 1, 1,
                                 session->descriptor, type, &session->on_device, &session->on_host)
                : mp.getrf_sizes(session->handle, n, n, job->a.data, 1, 1, session->descriptor,
                                 session->info, type, &session->on_device, &session->on_host),
            "cuSOLVERMp's query for its workspace");
    if (error)
        return error;
    session->pivot_bytes =
        (size_t)(divide_up(n, job->block) + 1) * (size_t)job->block * sizeof(int64_t);
    session->pivots = malloc(session->pivot_bytes);
    session->host_work = malloc(session->on_host + 1);
    if (!session->pivots || !session->host_work)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for cuSOLVERMp's workspace");
    return job->gpu->open(job->streams, session->pivot_bytes + session->on_device,
                          &session->device_memory, &session->spare_stream);
}

static gpusolve_error prepare(struct vendor_job *job)
{
    struct session *session = job->session ? job->session : calloc(1, sizeof *session);
    if (!session)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory for cuSOLVERMp");
    job->session = session;
    session->gpu = job->gpu;
    session->streams = job->streams;
    end_factorisation(session);
    gpusolve_error error = session->ranks ? GPUSOLVE_SUCCESS : connect_ranks(job, session);
    if (!error && !session->info)
        error = job->gpu->open(job->streams, sizeof(int64_t), &session->info, &session->stream);
    if (!error)
        error = job->gpu->visit(job->streams, open_grid, job);
    return error ? error : allocate(job, session);
}

static gpusolve_error copy(const struct session *session, void *to, const void *from, size_t bytes)
{
    struct line_copy line = {.to = to, .from = from, .bytes = bytes, .lines = 1};
    gpusolve_error error = session->gpu->synchronize(session->streams, session->stream);
    if (!error)
        error = session->gpu->copy(session->streams, session->stream, &line);
    return error ? error : session->gpu->synchronize(session->streams, session->stream);
}

static int call_solver(const struct vendor_job *job, const struct session *session)
{
    int type = DATA_TYPES[job->type];
    int64_t n = job->order;
    char *work = (char *)session->device_memory + session->pivot_bytes;
    return job->is_cholesky
               ? mp.potrf(session->handle, FILL_LOWER, n, job->a.data, 1, 1, session->descriptor,
                          type, work, session->on_device, session->host_work, session->on_host,
                          session->info)
               : mp.getrf(session->handle, n, n, job->a.data, 1, 1, session->descriptor,
                          session->device_memory, type, work, session->on_device,
                          session->host_work, session->on_host, session->info);
}

static gpusolve_error factor(struct vendor_job *job)
{
    struct session *session = job->session;
    gpusolve_error error = copy(session, session->info, &job->info, sizeof job->info);
    if (error)
        return error;
    /* It calls a pivot that is not positive an internal error. */
    int status = call_solver(job, session);
    if (!status || status == STATUS_INTERNAL_ERROR)
        error = copy(session, &job->info, session->info, sizeof job->info);
    if (!error && job->info <= 0)
        error = check(status, job->is_cholesky ? "cusolverMpPotrf" : "cusolverMpGetrf");
    if (!error)
        error = copy(session, session->pivots, session->device_memory, session->pivot_bytes);
    for (int64_t i = 0; !error && i < job->columns.own; i++)
        job->pivots[i] = (int32_t)session->pivots[i];
    if (error)
        return error;
    end_factorisation(session);
    return job->info < 0 ? message_set(GPUSOLVE_ERROR_UNSUPPORTED,
                                       "cuSOLVERMp refused its argument %d", -job->info)
                         : GPUSOLVE_SUCCESS;
}

const struct vendor_solver vendor_cusolvermp = {
    .library = &library,
    .widest_block = 1024,
    .most_elements = INT64_MAX,
    /* In the grid's first row, whatever its manual says. */
    .has_pivots_by_column = true,
    .prepare = prepare,
    .factor = factor,
    .close = close_session};
