/* Which engine solves a system, on which grid, and in what blocks. */
#include <inttypes.h>

#include "api/abi.h"
#include "api/arguments.h"
#include "comm/nccl_library.h"
#include "dist/vendor.h"

enum { NARROWEST_BLOCK = 32 };

/* Wide blocks suit the update, but each rank needs several for the work to stay even. */
static int64_t narrow(int64_t block, int64_t n, int64_t blocks)
{
    while (block > NARROWEST_BLOCK && n / block < blocks)
        block /= 2;
    return block;
}

int64_t gpusolve_distributed_block(gpusolve_backend backend, int64_t n, int ranks)
{
    return narrow(backend == GPUSOLVE_BACKEND_CPU ? 256 : 512, n, 8 * (int64_t)ranks);
}

/* cuSOLVERMp then shares our NCCL, and finds it even off the loader's path. */
static gpusolve_error load(struct library *library)
{
    gpusolve_error error =
        library == vendor_cusolvermp.library ? library_load(&nccl_library) : GPUSOLVE_SUCCESS;
    return error ? message_set(error, "cuSOLVERMp needs NCCL, and %s", gpusolve_last_message())
                 : library_load(library);
}

const char *gpusolve_library_path(gpusolve_library which)
{
    struct library *const libraries[] = {&nccl_library, vendor_cusolvermp.library,
                                         vendor_scalapack.library};
    if ((unsigned)which > GPUSOLVE_LIBRARY_SCALAPACK) {
        message_set(GPUSOLVE_ERROR_ARGUMENT, "unknown library %d", (int)which);
        return NULL;
    }
    return load(libraries[which]) ? NULL : libraries[which]->path;
}

static const struct vendor_solver *vendor_of(const gpusolve_comm *comm)
{
    return comm->calls ? &vendor_cusolvermp : &vendor_scalapack;
}

static gpusolve_error check_shape(const gpusolve_comm *comm, const gpusolve_distributed *system)
{
    int rows = system->grid_rows, columns = system->grid_columns;
    if (system->block < 0 || system->block % NARROWEST_BLOCK != 0)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "block is %" PRId64 ", not a multiple of %d",
                           system->block, NARROWEST_BLOCK);
    if ((rows || columns) && (rows < 1 || (int64_t)rows * columns != comm->peers.ranks))
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "the grid is %dx%d, but there are %d ranks",
                           rows, columns, comm->peers.ranks);
    return GPUSOLVE_SUCCESS;
}

/* What the native engine cannot do, or NULL. */
static const char *beyond_native(const gpusolve_distributed *system, gpusolve_method method)
{
    return method == GPUSOLVE_CHOLESKY ? "Cholesky's method"
           : system->grid_rows > 1     ? "a grid of several rows"
                                       : NULL;
}

/* For a system whose grid and block are filled in. Rank 0 has the largest share. */
static gpusolve_error check_vendor(const gpusolve_comm *comm, const gpusolve_distributed *system)
{
    const struct vendor_solver *vendor = vendor_of(comm);
    int64_t rows = gpusolve_distributed_columns(system->n, system->block, 0, system->grid_rows);
    int64_t columns =
        gpusolve_distributed_columns(system->n, system->block, 0, system->grid_columns);
    if (comm->shares_gpus)
        return message_set(GPUSOLVE_ERROR_UNSUPPORTED,
                           "cuSOLVERMp needs a GPU for each rank, and some ranks share one");
    /* It would fail the same way, or wait with no time-out. */
    if (*comm->nccl_failure)
        return message_set(GPUSOLVE_ERROR_UNSUPPORTED,
                           "cuSOLVERMp needs NCCL, which failed between these ranks: %s",
                           comm->nccl_failure);
    /* The copy that it factors has longer columns. */
    if (columns > 0 && rows + NARROWEST_BLOCK > vendor->most_elements / columns)
        return message_set(GPUSOLVE_ERROR_UNSUPPORTED,
                           "%s cannot count the %" PRId64 " x %" PRId64
                           " elements of a rank's share; use more ranks",
                           vendor->library->title, rows, columns);
    return load(vendor->library);
}

/* `need` is of the system as the caller gave it, before any grid was chosen for it. */
static gpusolve_error check_engine(const gpusolve_comm *comm, const gpusolve_distributed *system,
                                   const char *need, gpusolve_engine engine)
{
    if (engine == GPUSOLVE_ENGINE_NATIVE)
        return need ? message_set(GPUSOLVE_ERROR_UNSUPPORTED,
                                  "on several ranks, %s needs the vendor engine", need)
                    : GPUSOLVE_SUCCESS;
    gpusolve_error error = check_vendor(comm, system);
    return error && need
               ? message_set(error, "on several ranks, %s needs the vendor engine, but %s", need,
                             gpusolve_last_message())
               : error;
}

static void fill_as_one_row(const gpusolve_comm *comm, gpusolve_distributed *system)
{
    gpusolve_backend backend = comm->calls ? GPUSOLVE_BACKEND_CUDA : GPUSOLVE_BACKEND_CPU;
    if (!system->grid_rows) {
        system->grid_rows = 1;
        system->grid_columns = comm->peers.ranks;
    }
    if (!system->block)
        system->block = gpusolve_distributed_block(backend, system->n, comm->peers.ranks);
}

/* A pivot is searched for down a column of the grid, so those are the shorter side. */
static void fill_near_square(const gpusolve_comm *comm, gpusolve_distributed *system)
{
    int ranks = comm->peers.ranks;
    bool has_grid = system->grid_rows;
    for (int rows = 1; !has_grid && rows <= ranks / rows; rows++) {
        if (ranks % rows == 0) {
            system->grid_rows = rows;
            system->grid_columns = ranks / rows;
        }
    }
    if (!system->block)
        system->block = narrow(vendor_of(comm)->widest_block, system->n,
                               4 * larger(system->grid_rows, system->grid_columns));
}

gpusolve_error local_take_grid(struct local_matrix *s, const gpusolve_distributed *given)
{
    gpusolve_distributed system = *given;
    struct problem *problem = &s->problem;
    gpusolve_error error = check_shape(s->comm, &system);
    if (error)
        return error;
    fill_as_one_row(s->comm, &system);
    const char *need = beyond_native(&system, problem->method);
    if (problem->engine == GPUSOLVE_ENGINE_AUTO)
        problem->engine = need ? GPUSOLVE_ENGINE_VENDOR : GPUSOLVE_ENGINE_NATIVE;
    int rank = s->comm->peers.rank;
    s->vendor = problem->engine == GPUSOLVE_ENGINE_VENDOR ? vendor_of(s->comm) : NULL;
    /* Any block from n up deals the same, and the vendor's matrix is padded to whole ones. */
    s->block = s->vendor ? smaller(system.block, (s->n / 512 + 1) * 512) : system.block;
    s->rows = (struct axis){rank / system.grid_columns, system.grid_rows, 0};
    s->columns = (struct axis){rank % system.grid_columns, system.grid_columns, 0};
    s->rows.own = axis_before(s, &s->rows, s->n);
    s->columns.own = axis_before(s, &s->columns, s->n);
    return check_engine(s->comm, &system, need, problem->engine);
}

static gpusolve_error read_choice(const gpusolve_comm *comm, gpusolve_distributed *system,
                                  const gpusolve_distributed *given_system,
                                  gpusolve_options *options, const gpusolve_options *given_options)
{
    if (!given_system || !given_options)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "%s is NULL",
                           given_system ? "options" : "the system");
    if (given_system->size < sizeof *system)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "the system's size leaves no room for a grid");
    gpusolve_error error = abi_read(system, sizeof *system, given_system, "gpusolve_distributed");
    if (!error)
        error = arguments_read_options(options, given_options);
    if (!error && system->n < 0)
        error = message_set(GPUSOLVE_ERROR_ARGUMENT, "n is negative");
    return error ? error : check_shape(comm, system);
}

gpusolve_error gpusolve_distributed_choose(gpusolve_comm *comm, gpusolve_distributed *given_system,
                                           gpusolve_options *given_options)
{
    struct local_matrix s = {.comm = comm, .error = gpusolve_comm_status(comm)};
    gpusolve_distributed system = {0};
    gpusolve_options options = {0};
    if (s.error)
        return s.error;
    s.error = read_choice(comm, &system, given_system, &options, given_options);
    int64_t values[] = {options.engine, options.method, system.grid_rows, 0, 0, 0, 0};
    local_compare(&s, values, 3);
    if (s.error)
        return s.error;
    if (values[0] != -values[3] || values[1] != -values[4] || values[2] != -values[5])
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "the ranks have different engines, methods or grids");

    const char *need = beyond_native(&system, options.method);
    bool is_free = options.engine == GPUSOLVE_ENGINE_AUTO && !need;
    gpusolve_engine engine = options.engine                     ? options.engine
                             : is_free && comm->info.nodes == 1 ? GPUSOLVE_ENGINE_NATIVE
                                                                : GPUSOLVE_ENGINE_VENDOR;
    gpusolve_distributed chosen = system;
    (engine == GPUSOLVE_ENGINE_VENDOR ? fill_near_square : fill_as_one_row)(comm, &chosen);
    s.error = check_engine(comm, &chosen, need, engine);
    local_compare(&s, values, 0);
    if (s.error == GPUSOLVE_ERROR_UNSUPPORTED && is_free) {
        engine = GPUSOLVE_ENGINE_NATIVE;
        chosen = system;
        fill_as_one_row(comm, &chosen);
    } else if (s.error) {
        return s.error;
    }
    given_system->block = chosen.block;
    given_system->grid_rows = chosen.grid_rows;
    given_system->grid_columns = chosen.grid_columns;
    given_options->engine = engine;
    return GPUSOLVE_SUCCESS;
}
