/* Makes one plan for the resistor bridge of README.md, and runs it with 1, 2, ... 5 ohms across the
 * bridge's middle. */
#include <stdio.h>
#include <stdlib.h>

#include <gpusolve.h>

enum { N = 4 };

static void require(int succeeded, const char *message)
{
    if (!succeeded) {
        fprintf(stderr, "%s\n", message);
        exit(EXIT_FAILURE);
    }
}

static void require_gpusolve(gpusolve_error error)
{
    require(error == GPUSOLVE_SUCCESS, gpusolve_last_message());
}

int main(void)
{
    double a[N][N] = {{1.25, -1, -0.25, -1}, {-1}, {-0.25}, {1}};
    const double b[N] = {0, 0, 0, 12};
    double x[N] = {0};
    gpusolve_result result = {0};
    const gpusolve_batch batch = {.size = sizeof batch,
                                  .type = GPUSOLVE_F64,
                                  .n = N,
                                  .nrhs = 1,
                                  .count = 1,
                                  .a = a,
                                  .b = b,
                                  .x = x};
    const gpusolve_options options = {.size = sizeof options, .layout = GPUSOLVE_ROW_MAJOR};

    gpusolve_context *context;
    gpusolve_plan *plan;
    require_gpusolve(gpusolve_create(&context, NULL));
    require_gpusolve(gpusolve_plan_batch(context, &plan, GPUSOLVE_TASK_SOLVE, GPUSOLVE_NO_TRANSPOSE,
                                         &batch, &result, &options));

    for (int ohms = 1; ohms <= 5; ohms++) {
        a[1][1] = a[2][2] = 1.25 + 1.0 / ohms;
        a[1][2] = a[2][1] = -1.0 / ohms;
        require_gpusolve(gpusolve_plan_run(plan, NULL));
        require(result.status == GPUSOLVE_OK, gpusolve_status_name(result.status));
        printf("with %d ohms the source gives %g A\n", ohms, x[3]);
    }

    gpusolve_plan_destroy(plan);
    gpusolve_destroy(context);
    return EXIT_SUCCESS;
}
