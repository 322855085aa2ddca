/* Gaussian-process regression, as README.md explains it: a batch with a system for each length
 * scale, whose one Cholesky factorisation gives the solutions and the log-determinant. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <gpusolve.h>

enum { N = 200, LENGTHS = 5 };

static const double lengths[LENGTHS] = {0.25, 0.5, 1, 2, 4};
static const double spacing = 0.05, noise_variance = 0.01, new_point = 10.5;

/* Column-major, so the last index runs down a column. B's columns are y and k. */
static double covariances[LENGTHS][N][N], b[LENGTHS][2][N], x[LENGTHS][2][N];

static double kernel(double distance, double length)
{
    return exp(-0.5 * pow(distance / length, 2));
}

static void fill_system(int system)
{
    for (int j = 0; j < N; j++) {
        for (int i = j; i < N; i++)
            covariances[system][j][i] = kernel((i - j) * spacing, lengths[system]);
        covariances[system][j][j] += noise_variance;
        b[system][0][j] = sin(j * spacing) + 0.15 * sin(j * j); /* the second term is the noise */
        b[system][1][j] = kernel(new_point - j * spacing, lengths[system]);
    }
}

static double dot(const double *one, const double *other)
{
    double sum = 0;
    for (int i = 0; i < N; i++)
        sum += one[i] * other[i];
    return sum;
}

int main(void)
{
    for (int system = 0; system < LENGTHS; system++)
        fill_system(system);

    double logdets[LENGTHS][2]; /* the sign, and the logarithm */
    gpusolve_result results[LENGTHS];
    const gpusolve_batch batch = {.size = sizeof batch,
                                  .type = GPUSOLVE_F64,
                                  .n = N,
                                  .nrhs = 2,
                                  .count = LENGTHS,
                                  .a = covariances,
                                  .b = b,
                                  .x = x};
    const gpusolve_options options = {
        .size = sizeof options, .method = GPUSOLVE_CHOLESKY, .triangle = GPUSOLVE_LOWER};

    gpusolve_context *context;
    gpusolve_error error = gpusolve_create(&context, NULL);
    if (!error)
        error = gpusolve_logdet(context, &batch, logdets, results, &options);
    if (error)
        fprintf(stderr, "%s\n", gpusolve_last_message());
    gpusolve_destroy(context);
    if (error)
        return EXIT_FAILURE;

    double likelihoods[LENGTHS];
    int best = 0;
    printf("length  log-likelihood  mean at %g  deviation\n", new_point);
    for (int i = 0; i < LENGTHS; i++) {
        if (results[i].status != GPUSOLVE_OK) {
            fprintf(stderr, "length %g: %s\n", lengths[i], gpusolve_status_name(results[i].status));
            return EXIT_FAILURE;
        }
        const double *y = b[i][0], *k = b[i][1];
        likelihoods[i] = -0.5 * (dot(y, x[i][0]) + logdets[i][1] + N * log(2 * acos(-1)));
        best = likelihoods[i] > likelihoods[best] ? i : best;
        printf("%6g %15.6f %13.6f %10.6f\n", lengths[i], likelihoods[i], dot(k, x[i][0]),
               sqrt(1 - dot(k, x[i][1])));
    }
    printf("the likeliest length is %g\n", lengths[best]);
    return EXIT_SUCCESS;
}
