/* NCCL 2, as far as it is used. Its header is not needed to build. */
#ifndef GPUSOLVE_COMM_NCCL_LIBRARY_H
#define GPUSOLVE_COMM_NCCL_LIBRARY_H

#include "comm/library.h"

struct nccl_id {
    char bytes[128];
};

enum { NCCL_IN_PROGRESS = 7 };
enum nccl_type { NCCL_I8, NCCL_U8, NCCL_I32, NCCL_U32, NCCL_I64, NCCL_U64, NCCL_F32 = 7, NCCL_F64 };
enum nccl_op { NCCL_SUM, NCCL_PRODUCT, NCCL_MAX, NCCL_MIN };

/* Each returns 0 or an error. `ranks` is its communicator. */
extern struct nccl {
    int (*get_unique_id)(struct nccl_id *id);
    int (*init_rank)(void **ranks, int count, struct nccl_id id, int rank);
    int (*destroy)(void *ranks);
    int (*abort)(void *ranks);
    int (*get_async_error)(void *ranks, int *error);
    const char *(*get_error_string)(int error);
    int (*group_start)(void);
    int (*group_end)(void);
    int (*send)(const void *in, size_t count, int type, int to, void *ranks, void *stream);
    int (*recv)(void *out, size_t count, int type, int from, void *ranks, void *stream);
    int (*broadcast)(const void *in, void *out, size_t count, int type, int root, void *ranks,
                     void *stream);
    int (*reduce)(const void *in, void *out, size_t count, int type, int op, int root, void *ranks,
                  void *stream);
    int (*all_reduce)(const void *in, void *out, size_t count, int type, int op, void *ranks,
                      void *stream);
    int (*reduce_scatter)(const void *in, void *out, size_t count, int type, int op, void *ranks,
                          void *stream);
    int (*all_gather)(const void *in, void *out, size_t count, int type, void *ranks, void *stream);
} nccl;

extern struct library nccl_library;

gpusolve_error nccl_check(int result);

#endif
