#include "backend/cuda/runtime/trace.h"

/* Some packagings of the toolkit leave these headers out. */
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(stage) (void)(stage)
#define nvtxRangePop() (void)0
#endif

void trace_begin(const char *stage)
{
    nvtxRangePushA(stage);
}

void trace_end(void)
{
    nvtxRangePop();
}
