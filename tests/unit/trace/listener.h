/* Stands in for a profiler. NVTX loads it by NVTX_INJECTION64_PATH, as it would Nsight's library.
 */
#ifndef TESTS_TRACE_LISTENER_H
#define TESTS_TRACE_LISTENER_H

#define LISTENER_API __attribute__((visibility("default")))

/* Our ranges since the last call, without "gpusolve ", as in "(outer(inner))(next)". NULL where the
 * toolkit has no NVTX. */
LISTENER_API const char *listener_take(void);

#endif
