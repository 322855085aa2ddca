/* Keeps an OpenMP OpenBLAS from binding the command to one core.
 *
 * Asked to bind threads, GNU's runtime binds the main one as it loads. All of ours would inherit
 * that core, and each rank of a node might get the same. So the request is withdrawn before any
 * library starts, which is too early for setenv. */
#include <string.h>

static void withdraw_binding(int argc, char **argv, char **environment)
{
    (void)argc, (void)argv;
    static const char *const requests[] = {"OMP_PROC_BIND=", "OMP_PLACES=", "GOMP_CPU_AFFINITY="};
    static char unbound[] = "OMP_PROC_BIND=false";
    for (char **variable = environment; *variable; variable++)
        for (size_t i = 0; i < sizeof requests / sizeof *requests; i++)
            if (strncmp(*variable, requests[i], strlen(requests[i])) == 0)
                *variable = unbound;
}

__attribute__((section(".preinit_array"),
               used)) static void (*const before_libraries)(int, char **,
                                                            char **) = withdraw_binding;
