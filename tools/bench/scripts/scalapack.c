/* Times the distributed solve on CPU ranks beside ScaLAPACK's pdgesv, at the best of its grids and
 * blocks. Each time is the least of a few runs, which take turns.
 *
 *   mpicc -O2 scalapack.c -lgpusolve_mpi -lgpusolve -lscalapack-openmpi -lm -o scalapack
 *   OPENBLAS_NUM_THREADS=1 mpirun -np 2 ./scalapack 6000
 */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include <gpusolve_mpi.h>

/* ScaLAPACK has no header. */
void Cblacs_get(int context, int what, int *value);
void Cblacs_gridinit(int *context, const char *order, int rows, int columns);
void Cblacs_gridexit(int context);
void pdgesv_(const int *n, const int *nrhs, double *a, const int *ia, const int *ja,
             const int *a_description, int *pivots, double *b, const int *ib, const int *jb,
             const int *b_description, int *info);

enum { ROUNDS = 3 };

static int rank, ranks, n;

static void require(bool holds, const char *cause)
{
    if (holds)
        return;
    fprintf(stderr, "scalapack: %s\n", cause);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

static void *allocate(int64_t doubles)
{
    void *memory = calloc((size_t)doubles + 1, sizeof(double));
    require(memory, "out of memory");
    return memory;
}

/* Uniform in [-1, 1). Column n is b. */
static double entry(int64_t i, int64_t j)
{
    uint64_t bits = (uint64_t)(i + j * n + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 31) * UINT64_C(0xd6e8feb86659fd93);
    return (double)((bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93) >> 11) * 0x1p-52 - 1;
}

static int64_t global(int64_t local, int64_t block, int place, int places)
{
    return (local / block * places + place) * block + local % block;
}

static void verify(const double *x)
{
    double residual = 0, norm_a = 0, norm_x = 0;
    for (int i = rank; i < n; i += ranks) {
        double sum = entry(i, n), row = 0;
        for (int j = 0; j < n; j++) {
            sum -= entry(i, j) * x[j];
            row += fabs(entry(i, j));
            norm_x = fmax(norm_x, fabs(x[j]));
        }
        residual = isnan(sum) ? INFINITY : fmax(residual, fabs(sum));
        norm_a = fmax(norm_a, row);
    }
    require(residual <= gpusolve_error_bound(GPUSOLVE_F64, n) * norm_a * norm_x, "a wrong answer");
}

static double now_together(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Wtime();
}

static double time_scalapack(int grid_rows, int block)
{
    int context = 0, one = 1, info = 0, grid_columns = ranks / grid_rows;
    int row = rank / grid_columns, column = rank % grid_columns;
    int rows = (int)gpusolve_distributed_columns(n, block, row, grid_rows);
    int64_t columns = gpusolve_distributed_columns(n, block, column, grid_columns);
    Cblacs_get(0, 0, &context);
    Cblacs_gridinit(&context, "Row", grid_rows, grid_columns);
    int of_a[] = {1, context, n, n, block, block, 0, 0, rows},
        of_b[] = {1, context, n, 1, block, block, 0, 0, rows};
    double *a = allocate(rows * columns), *b = allocate(rows), *x = allocate(n);
    int *pivots = allocate(n + block);
    for (int64_t j = 0; j < columns; j++)
        for (int i = 0; i < rows; i++)
            a[i + j * rows] =
                entry(global(i, block, row, grid_rows), global(j, block, column, grid_columns));
    for (int i = 0; i < rows; i++)
        b[i] = entry(global(i, block, row, grid_rows), n);

    double start = now_together();
    pdgesv_(&n, &one, a, &one, &one, of_a, pivots, b, &one, &one, of_b, &info);
    double seconds = now_together() - start;

    for (int i = 0; column == 0 && i < rows; i++)
        x[global(i, block, row, grid_rows)] = b[i];
    MPI_Allreduce(MPI_IN_PLACE, x, n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    verify(x);
    Cblacs_gridexit(context);
    free(a);
    free(b);
    free(x);
    free(pivots);
    return seconds;
}

static double time_ours(gpusolve_comm *comm, uint64_t flags)
{
    int64_t block = gpusolve_distributed_block(GPUSOLVE_BACKEND_CPU, n, ranks);
    int64_t columns = gpusolve_distributed_columns(n, block, rank, ranks);
    double *a = allocate(n * columns), *x = allocate(n);
    for (int i = 0; i < n; i++) {
        for (int64_t j = 0; j < columns; j++)
            a[i * columns + j] = entry(i, global(j, block, rank, ranks));
        x[i] = entry(i, n);
    }
    gpusolve_distributed system = {sizeof system, GPUSOLVE_F64, n, 1, block, a, 0, x, 0, x, 0,
                                   NULL,          NULL};
    gpusolve_options options = {
        .size = sizeof options, .layout = GPUSOLVE_ROW_MAJOR, .flags = flags};
    gpusolve_result result;

    double start = now_together();
    require(!gpusolve_solve_distributed(comm, &system, &result, &options), gpusolve_last_message());
    double seconds = now_together() - start;

    verify(x);
    free(a);
    free(x);
    return seconds;
}

int main(int argc, char **argv)
{
    int provided = 0, best_rows = 1, best_block = 64;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    long wanted = argc > 1 ? strtol(argv[1], NULL, 10) : 6000;
    require(wanted >= 256L * ranks && wanted <= 40000, "n must be from 256 a rank to 40000");
    n = (int)wanted;
    gpusolve_context *context = NULL;
    gpusolve_comm *comm = NULL;
    gpusolve_context_options options = {
        .size = sizeof options, .backend = GPUSOLVE_BACKEND_CPU, .threads = 1};
    require(!gpusolve_create(&context, &options) &&
                !gpusolve_comm_create(context, &comm, MPI_COMM_WORLD, NULL),
            gpusolve_last_message());

    double ours = INFINITY, checked = INFINITY, peer = INFINITY;
    for (int rows = 1; rows <= ranks; rows++) {
        for (int block = 64; ranks % rows == 0 && block <= 256; block *= 2) {
            double seconds = time_scalapack(rows, block);
            MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
            best_rows = seconds < peer ? rows : best_rows;
            best_block = seconds < peer ? block : best_block;
            peer = fmin(peer, seconds);
        }
    }
    for (int round = 0; round < ROUNDS; round++) {
        ours = fmin(ours, time_ours(comm, GPUSOLVE_NO_CHECK | GPUSOLVE_OVERWRITE_A));
        checked = fmin(checked, time_ours(comm, 0));
        peer = fmin(peer, time_scalapack(best_rows, best_block));
    }
    if (rank == 0)
        printf("n = %d on %d ranks: gpusolve %.3f s, with checks %.3f s; pdgesv %.3f s (grid %d x "
               "%d, block %d); speed-up %.2f\n",
               n, ranks, ours, checked, peer, best_rows, ranks / best_rows, best_block,
               peer / ours);
    gpusolve_comm_destroy(comm);
    gpusolve_destroy(context);
    MPI_Finalize();
    return 0;
}
