/* Solves the resistor bridge of README.md from host arrays, on a GPU if there is one. */
#include <stdio.h>
#include <stdlib.h>

#include <gpusolve.h>

enum { N = 4 };

int main(void)
{
    const double a[N][N] = {
        {1.25, -1, -0.25, -1},
        {-1, 1.75, -0.5, 0},
        {-0.25, -0.5, 1.75, 0},
        {1, 0, 0, 0},
    };
    const double b[N] = {0, 0, 0, 12};
    double x[N];
    gpusolve_result result;
    const gpusolve_options options = {.size = sizeof options, .layout = GPUSOLVE_ROW_MAJOR};

    gpusolve_context *context;
    gpusolve_error error = gpusolve_create(&context, NULL);
    if (!error)
        error = gpusolve_solve(context, GPUSOLVE_F64, N, 1, a, 0, b, 0, x, 0, &result, &options);

    if (error) {
        fprintf(stderr, "%s\n", gpusolve_last_message());
    } else {
        printf("nodes at %g, %g and %g V; the source gives %g A\n", x[0], x[1], x[2], x[3]);
        printf("%s: backward error %.1e, rcond %.1e\n", gpusolve_status_name(result.status),
               result.backward_error, result.rcond);
    }
    gpusolve_destroy(context);
    return !error && result.status == GPUSOLVE_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
