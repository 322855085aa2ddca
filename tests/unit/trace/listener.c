#include "listener.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

static const char PREFIX[] = "gpusolve ";
static char heard[4096];
/* A bit for each open range, innermost lowest. It is set for the vendors' own. */
static _Thread_local uint64_t foreign;

static void note(const char *mark, const char *name)
{
    size_t used = strlen(heard);
    (void)snprintf(heard + used, sizeof heard - used, "%s%s", mark, name);
}

static int push(const char *name)
{
    foreign = foreign << 1 | (strncmp(name, PREFIX, strlen(PREFIX)) != 0);
    if (!(foreign & 1))
        note("(", name + strlen(PREFIX));
    return 0;
}

static int pop(void)
{
    if (!(foreign & 1))
        note(")", "");
    foreign >>= 1;
    return 0;
}

LISTENER_API int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table = NULL;
    unsigned size = 0;
    if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size))
        return 0;
    *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
    return 1;
}

const char *listener_take(void)
{
    static char taken[sizeof heard];
    memcpy(taken, heard, sizeof heard);
    heard[0] = '\0';
    return taken;
}
#else
const char *listener_take(void)
{
    return NULL;
}
#endif
