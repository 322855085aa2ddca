/* A loaded string, whose matrix no rank holds whole: mpicc ranks.c -lgpusolve_mpi -lgpusolve */
#include <stdio.h>
#include <stdlib.h>

#include <gpusolve_mpi.h>

enum { N = 1000, BLOCK = 64 };

static void check(gpusolve_error error)
{
    if (error) {
        fprintf(stderr, "%s\n", gpusolve_last_message());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

int main(int argc, char **argv)
{
    int provided, rank, ranks;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    gpusolve_context *context;
    gpusolve_comm *comm;
    check(gpusolve_create(&context, NULL));
    check(gpusolve_comm_create(context, &comm, MPI_COMM_WORLD, NULL));

    static double x[N];
    int64_t columns = gpusolve_distributed_columns(N, BLOCK, rank, ranks);
    double(*a)[N] = calloc((size_t)columns + 1, sizeof *a);
    if (!a)
        return MPI_Abort(MPI_COMM_WORLD, 1);
    for (int j = 0, own = 0; j < N; j++) {
        x[j] = 1;
        if (j / BLOCK % ranks != rank)
            continue;
        for (int i = j > 0 ? j - 1 : 0; i <= j + 1 && i < N; i++)
            a[own][i] = i == j ? 2 : -1;
        own++;
    }

    gpusolve_distributed system = {.size = sizeof system,
                                   .type = GPUSOLVE_F64,
                                   .n = N,
                                   .nrhs = 1,
                                   .block = BLOCK,
                                   .a = a,
                                   .b = x,
                                   .x = x};
    gpusolve_result result;
    check(gpusolve_solve_distributed(comm, &system, &result, NULL));
    if (rank == 0)
        printf("%s; the middle of the string is at %g\n", gpusolve_status_name(result.status),
               x[N / 2]);

    free(a);
    gpusolve_comm_destroy(comm);
    gpusolve_destroy(context);
    MPI_Finalize();
    return 0;
}
