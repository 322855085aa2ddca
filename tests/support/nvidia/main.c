#include "standin.h"

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    const char *name = node_locate();
    if (strcmp(name, "nvidia-cuda-mps-control") == 0)
        return control_main(argc, argv);
    if (strcmp(name, "nvidia-cuda-mps-server") == 0)
        return server_main();
    if (strcmp(name, "nvidia-smi") == 0)
        return smi_main(argc, argv);
    if (strcmp(name, "mps-client") == 0)
        return client_main(argc, argv);
    fprintf(stderr, "there is no stand-in for %s\n", name);
    return 2;
}
