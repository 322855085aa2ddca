#include "cli/common/memory.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/integer.h"
#include "io/shape.h"

static bool fail_short(int64_t bytes, const char *purpose, const char *cause,
                       struct failure *failure)
{
    return fail(failure, EXIT_MACHINE,
                "%s needs %" PRId64 " bytes (%.1f GiB) of host memory, %s; in a job, ask for more "
                "with --mem",
                purpose, bytes, (double)bytes / 0x1p30, cause);
}

bool memory_check(int64_t bytes, const char *purpose, struct failure *failure)
{
    return fits_in_memory((size_t)bytes) ||
           fail_short(bytes, purpose, "more than is available", failure);
}

void *memory_allocate(int64_t bytes, const char *purpose, struct failure *failure)
{
    if (!memory_check(bytes, purpose, failure))
        return NULL;
    void *memory = malloc((size_t)larger(bytes, 1));
    if (!memory)
        fail_short(bytes, purpose, "which the system refused (see ulimit -v)", failure);
    return memory;
}
