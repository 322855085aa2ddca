#include "comm/nccl_library.h"

struct nccl nccl;

static const struct library_symbol SYMBOLS[] = {{"ncclGetUniqueId", &nccl.get_unique_id},
                                                {"ncclCommInitRank", &nccl.init_rank},
                                                {"ncclCommDestroy", &nccl.destroy},
                                                {"ncclCommAbort", &nccl.abort},
                                                {"ncclCommGetAsyncError", &nccl.get_async_error},
                                                {"ncclGetErrorString", &nccl.get_error_string},
                                                {"ncclGroupStart", &nccl.group_start},
                                                {"ncclGroupEnd", &nccl.group_end},
                                                {"ncclSend", &nccl.send},
                                                {"ncclRecv", &nccl.recv},
                                                {"ncclBroadcast", &nccl.broadcast},
                                                {"ncclReduce", &nccl.reduce},
                                                {"ncclAllReduce", &nccl.all_reduce},
                                                {"ncclReduceScatter", &nccl.reduce_scatter},
                                                {"ncclAllGather", &nccl.all_gather},
                                                {0}};

struct library nccl_library = {.title = "NCCL",
                               .variable = "GPUSOLVE_NCCL",
                               .built_with = BUILD_NCCL,
                               .soname = "libnccl.so.2",
                               .symbols = SYMBOLS};

gpusolve_error nccl_check(int result)
{
    return result ? message_set(GPUSOLVE_ERROR_COMM, "NCCL says: %s", nccl.get_error_string(result))
                  : GPUSOLVE_SUCCESS;
}
