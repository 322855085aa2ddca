/* One rank of mps_throughput.py. It solves the same FP64 systems again and again, waiting for each
 * call, over a window that all ranks of the node share, then checks the answers and prints
 * {"solves": ..., "mps": ...}.
 *
 *   mps_ranks N COUNT SECONDS RANKS FILE
 *
 * The ranks meet in FILE, which must be new. */
#include <fcntl.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <cuda_runtime_api.h>
#include <gpusolve.h>

/* Every rank is at work for this long before the window opens. */
static const double LEAD_SECONDS = 0.25;

struct arrays {
    double *a, *b, *x;
    gpusolve_result *results;
};

struct rank {
    int64_t n, count;
    gpusolve_context *context;
    gpusolve_options options;
    struct arrays host, device;
};

static void require(bool succeeded, const char *message)
{
    if (!succeeded) {
        fprintf(stderr, "mps_ranks: %s\n", message);
        exit(EXIT_FAILURE);
    }
}

static void require_gpusolve(gpusolve_error error)
{
    require(error == GPUSOLVE_SUCCESS, gpusolve_last_message());
}

/* One clock for all of a node's processes. */
static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Signs the file with the time, and returns that of the given arrival once it has happened. */
static double meet(int file, long arrival)
{
    double time = now();
    require(write(file, &time, sizeof time) == sizeof time, "cannot write FILE");
    while (pread(file, &time, sizeof time, (arrival - 1) * (off_t)sizeof time) != sizeof time)
        usleep(1000);
    return time;
}

static size_t vector_bytes(const struct rank *rank)
{
    return (size_t)(rank->count * rank->n) * sizeof(double);
}

static size_t result_bytes(const struct rank *rank)
{
    return (size_t)rank->count * sizeof(gpusolve_result);
}

static void require_cuda(cudaError_t error)
{
    require(error == cudaSuccess, cudaGetErrorString(error));
}

static void *copy_to_gpu(const void *host, size_t bytes)
{
    void *device = NULL;
    require_cuda(cudaMalloc(&device, bytes));
    require_cuda(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
    return device;
}

static void move_to_gpu(struct rank *rank)
{
    cudaStream_t stream = NULL;
    require_cuda(cudaStreamCreate(&stream));
    rank->options.stream = stream;
    rank->device.a = copy_to_gpu(rank->host.a, vector_bytes(rank) * (size_t)rank->n);
    rank->device.b = copy_to_gpu(rank->host.b, vector_bytes(rank));
    rank->device.x = copy_to_gpu(rank->host.x, vector_bytes(rank));
    rank->device.results = copy_to_gpu(rank->host.results, result_bytes(rank));
}

static void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes);
    require(memory != NULL, "out of host memory");
    return memory;
}

static void make_systems(struct rank *rank)
{
    struct arrays *host = &rank->host;
    host->a = allocate(vector_bytes(rank) * (size_t)rank->n);
    host->b = allocate(vector_bytes(rank));
    host->x = allocate(vector_bytes(rank));
    host->results = allocate(result_bytes(rank));
    unsigned short state[3] = {1, 2, 3};
    for (int64_t i = 0; i < rank->count * rank->n * rank->n; i++)
        host->a[i] = 2 * erand48(state) - 1;
    for (int64_t i = 0; i < rank->count * rank->n; i++)
        host->b[i] = 2 * erand48(state) - 1;
    move_to_gpu(rank);
}

static void solve(const struct rank *rank)
{
    const gpusolve_batch batch = {.size = sizeof batch,
                                  .type = GPUSOLVE_F64,
                                  .n = rank->n,
                                  .nrhs = 1,
                                  .count = rank->count,
                                  .a = rank->device.a,
                                  .b = rank->device.b,
                                  .x = rank->device.x};
    require_gpusolve(
        gpusolve_solve_batch(rank->context, &batch, rank->device.results, &rank->options));
    require_cuda(cudaStreamSynchronize(rank->options.stream));
}

/* So that the answer of the warm-up cannot pass for that of a timed call. All ones is a NaN. */
static void spoil_answers(const struct rank *rank)
{
    memset(rank->host.x, 0xff, vector_bytes(rank));
    require_cuda(cudaMemcpy(rank->device.x, rank->host.x, vector_bytes(rank), cudaMemcpyDefault));
}

/* Counts the systems whose call ends inside the window. */
static int64_t count_solves(const struct rank *rank, double opens, double seconds)
{
    int64_t solves = 0;
    for (;;) {
        solve(rank);
        double elapsed = now() - opens;
        if (elapsed >= seconds)
            return solves;
        solves += elapsed >= 0 ? rank->count : 0;
    }
}

static double backward_error(int64_t n, const double *a, const double *b, const double *x)
{
    double residual = 0, a_norm = 0, b_norm = 0, x_norm = 0;
    for (int64_t row = 0; row < n; row++) {
        if (!isfinite(x[row]))
            return INFINITY;
        double rest = b[row], row_norm = 0;
        for (int64_t column = 0; column < n; column++) {
            rest -= a[column * n + row] * x[column];
            row_norm += fabs(a[column * n + row]);
        }
        residual = fmax(residual, fabs(rest));
        a_norm = fmax(a_norm, row_norm);
        b_norm = fmax(b_norm, fabs(b[row]));
        x_norm = fmax(x_norm, fabs(x[row]));
    }
    return residual / (a_norm * x_norm + b_norm);
}

static bool answers_are_right(const struct rank *rank)
{
    const struct arrays *host = &rank->host;
    int64_t n = rank->n;
    require_cuda(cudaMemcpy(host->x, rank->device.x, vector_bytes(rank), cudaMemcpyDefault));
    for (int64_t i = 0; i < rank->count; i++)
        if (backward_error(n, host->a + i * n * n, host->b + i * n, host->x + i * n) >
            gpusolve_error_bound(GPUSOLVE_F64, n))
            return false;
    return true;
}

int main(int argc, char **argv)
{
    require(argc == 6, "usage: mps_ranks N COUNT SECONDS RANKS FILE");
    struct rank rank = {
        .n = strtol(argv[1], NULL, 10),
        .count = strtol(argv[2], NULL, 10),
        .options = {.size = sizeof rank.options,
                    .engine = GPUSOLVE_ENGINE_VENDOR,
                    .flags = GPUSOLVE_NO_CHECK},
    };
    double seconds = strtod(argv[3], NULL);
    long ranks = strtol(argv[4], NULL, 10);
    require(rank.n > 0 && rank.count > 0 && seconds > 0 && ranks > 0, "a number is not above 0");
    int meeting = open(argv[5], O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    require(meeting >= 0, "cannot open FILE");

    const gpusolve_context_options options = {
        .size = sizeof options, .backend = GPUSOLVE_BACKEND_CUDA, .threads = 1};
    require_gpusolve(gpusolve_create(&rank.context, &options));
    make_systems(&rank);
    solve(&rank);
    spoil_answers(&rank);

    int64_t solves = count_solves(&rank, meet(meeting, ranks) + LEAD_SECONDS, seconds);
    bool is_right = answers_are_right(&rank);
    gpusolve_info info = {.size = sizeof info};
    require_gpusolve(gpusolve_get_info(rank.context, &info));
    gpusolve_destroy(rank.context);
    /* mpirun kills the others when one rank fails, so none may while a kernel runs. */
    meet(meeting, 2 * ranks);

    require(is_right, "an answer is wrong");
    printf("{\"solves\": %lld, \"mps\": %s}\n", (long long)solves, info.mps ? "true" : "false");
    free(rank.host.a);
    free(rank.host.b);
    free(rank.host.x);
    free(rank.host.results);
    return EXIT_SUCCESS;
}
