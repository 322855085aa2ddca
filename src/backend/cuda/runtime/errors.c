#include "backend/cuda/runtime/errors.h"

#include <unistd.h>

#include "problem/message.h"

static pid_t loading_process;

__attribute__((constructor)) static void note_process(void)
{
    loading_process = getpid();
}

static const char *remedy(cudaError_t status)
{
    switch (status) {
    case cudaErrorMemoryAllocation:
        return "; see with nvidia-smi what else is using the GPU's memory";
    case cudaErrorDevicesUnavailable:
        return "; the GPU may be in exclusive mode and taken, so give each process its own or use "
               "MPS";
    case cudaErrorSystemDriverMismatch:
    case cudaErrorCompatNotSupportedOnDevice:
        return "; the driver's library and kernel module differ, so check LD_LIBRARY_PATH or ask "
               "for the node to be rebooted";
    case cudaErrorIllegalAddress:
    case cudaErrorMisalignedAddress:
        return "; check the sizes, leading dimensions and strides given with device pointers";
    case cudaErrorMpsConnectionFailed:
        return "; the MPS daemon did not let this process in, so see `gpusolve-mps status`, and "
               "that CUDA_MPS_PIPE_DIRECTORY is this job's";
    case cudaErrorMpsRpcFailure:
        return "; the MPS server stopped answering, often after another client's crash, so look "
               "for that client's error and submit the job again";
    case cudaErrorMpsServerNotReady:
        return "; the MPS server is recovering from a client's fault, so end its other clients and "
               "try again";
    case cudaErrorMpsMaxClientsReached:
        return "; the MPS server is full, so run fewer ranks on each GPU";
    case cudaErrorMpsMaxConnectionsReached:
        return "; the MPS server is out of connections, so lower CUDA_DEVICE_MAX_CONNECTIONS or "
               "run fewer ranks on each GPU";
    case cudaErrorMpsClientTerminated:
        return "; the MPS server was told to end this client, as when its job is over";
    case cudaErrorCdpNotSupported:
        return "; MPS does not run dynamic parallelism, so give the job `--comment=nomps`";
    case cudaErrorUnknown:
    case cudaErrorSystemNotReady:
    case cudaErrorECCUncorrectable:
    case cudaErrorOperatingSystem:
        return "; see whether nvidia-smi works here, and tell the administrator if not";
    case cudaErrorInitializationError:
        return getpid() != loading_process
                   ? "; this process was forked after CUDA had started, which CUDA does not allow, "
                     "so "
                     "fork before the first use of the GPU, or exec in the child"
                   : "; CUDA does not work in a child that was forked after it had started, and if "
                     "this "
                     "is none, see whether nvidia-smi works here";
    default:
        return "";
    }
}

gpusolve_error cuda_check(cudaError_t status, const char *doing)
{
    if (status == cudaSuccess)
        return GPUSOLVE_SUCCESS;
    (void)cudaGetLastError();
    return message_set(status == cudaErrorMemoryAllocation ? GPUSOLVE_ERROR_MEMORY
                                                           : GPUSOLVE_ERROR_DEVICE,
                       "CUDA failed while %s: %s (error %d)%s", doing, cudaGetErrorString(status),
                       (int)status, remedy(status));
}
