#include "backend/cuda/runtime/device.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend/cuda/runtime/linkage.h"
#include "backend/cuda/runtime/tuning.h"
#include "common/integer.h"
#include "problem/message.h"

/* The driver is looked up, not linked, so that the binary starts where there is none. */
static struct {
    void *library;
    int (*get_context)(void **context);
    int (*set_context)(void *context);
    int (*get_attribute)(int *value, int attribute, int device);
} driver;

/* CU_DEVICE_ATTRIBUTE_MPS_ENABLED, which toolkits before 12.3 do not name. */
enum { ATTRIBUTE_MPS_ENABLED = 133 };

static void find_function(void *library, const char *name, void *function_pointer)
{
    void *address = library ? dlsym(library, name) : NULL;
    memcpy(function_pointer, &address, sizeof address);
}

static void load_driver(void)
{
    void *library = driver.library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    find_function(library, "cuCtxGetCurrent", &driver.get_context);
    find_function(library, "cuCtxSetCurrent", &driver.set_context);
    find_function(library, "cuDeviceGetAttribute", &driver.get_attribute);
}

static bool driver_is_loaded(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver);
    return driver.get_context && driver.set_context && driver.get_attribute;
}

static void explain_no_device(void)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible)
        message_set(GPUSOLVE_ERROR_NO_BACKEND,
                    "CUDA_VISIBLE_DEVICES=\"%.200s\" names no GPU that this process can open; "
                    "unset or correct it, or ask for a GPU (--gpus=1)",
                    visible);
    else
        message_set(GPUSOLVE_ERROR_NO_BACKEND,
                    "the NVIDIA driver shows this process no GPU; run on a GPU node, and ask for a "
                    "GPU there (--gpus=1)");
}

enum gpu_presence device_count(int *count)
{
    cudaError_t status = cudaGetDeviceCount(count);
    if (status == cudaSuccess && *count > 0)
        return GPU_PRESENT;
    *count = 0;
    (void)cudaGetLastError();
    if (status == cudaSuccess || status == cudaErrorNoDevice) {
        explain_no_device();
        return GPU_ABSENT;
    }

    int version = 0;
    (void)cudaDriverGetVersion(&version);
    if (status == cudaErrorStubLibrary) {
        message_set(GPUSOLVE_ERROR_NO_BACKEND,
                    "libcuda is the toolkit's stub, not a driver; take the stubs folder out of "
                    "LD_LIBRARY_PATH");
        return access("/dev/nvidiactl", F_OK) == 0 ? GPU_UNUSABLE : GPU_ABSENT;
    }
    if (status == cudaErrorInsufficientDriver && version == 0) {
        message_set(GPUSOLVE_ERROR_NO_BACKEND,
                    "no NVIDIA driver is installed (libcuda.so.1 was not found); run on a GPU "
                    "node, and in a container pass the driver in (--nv, --gpus)");
        return GPU_ABSENT;
    }
    if (status == cudaErrorInsufficientDriver)
        message_set(GPUSOLVE_ERROR_NO_BACKEND,
                    "the NVIDIA driver serves CUDA %d.%d but gpusolve was built with %s; update "
                    "the driver, or run install.sh with an older --cuda",
                    version / 1000, version % 1000 / 10, gpusolve_get_build_info()->cuda_version);
    else
        cuda_check(status, "starting");
    return GPU_UNUSABLE;
}

static void format_uuid(char *text, const cudaUUID_t *uuid)
{
    text += sprintf(text, "GPU");
    for (size_t i = 0; i < sizeof uuid->bytes; i++) {
        bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        text += sprintf(text, "%s%02x", starts_group ? "-" : "", (unsigned char)uuid->bytes[i]);
    }
}

gpusolve_error device_describe(int device, gpusolve_info *info)
{
    int count = 0;
    if (device_count(&count) != GPU_PRESENT)
        return GPUSOLVE_ERROR_NO_BACKEND;
    if (device < 0 || device >= count)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "there is no GPU %d; this process sees %d",
                           device, count);
    struct cudaDeviceProp properties;
    gpusolve_error error =
        cuda_check(cudaGetDeviceProperties(&properties, device), "describing the GPU");
    if (error)
        return error;

    info->backend = GPUSOLVE_BACKEND_CUDA;
    info->device = device;
    (void)snprintf(info->name, sizeof info->name, "%s", properties.name);
    format_uuid(info->uuid, &properties.uuid);
    info->architecture = 10 * properties.major + properties.minor;
    info->memory = (int64_t)properties.totalGlobalMem;
    info->native_max_n = PROBLEM_LARGEST_N;
    info->has_vendor_engine = linkage_has_vendor(gpusolve_get_build_info(), info->architecture);
    int mps = 0;
    info->mps =
        driver_is_loaded() && driver.get_attribute(&mps, ATTRIBUTE_MPS_ENABLED, device) == 0 && mps;
    return GPUSOLVE_SUCCESS;
}

gpusolve_error device_measure_card(const gpusolve_info *info, int architecture, struct card *card)
{
    *card = (struct card){.architecture = architecture, .has_vendor = info->has_vendor_engine};
    cudaError_t status = cudaDeviceGetAttribute(&card->multiprocessors,
                                                cudaDevAttrMultiProcessorCount, info->device);
    if (!status)
        status = cudaDeviceGetAttribute(&card->shared_bytes,
                                        cudaDevAttrMaxSharedMemoryPerBlockOptin, info->device);
    int singles_for_a_double = 0;
    if (!status)
        status = cudaDeviceGetAttribute(&singles_for_a_double,
                                        cudaDevAttrSingleToDoublePrecisionPerfRatio, info->device);
    card->has_fast_doubles = singles_for_a_double <= 4;
    /* No card that the code was written for has more. */
    if (architecture < 90)
        card->shared_bytes = (int)smaller(card->shared_bytes, (architecture < 80 ? 64 : 163) << 10);
    return cuda_check(status, "opening the GPU");
}

/* The way back goes through the driver: cudaSetDevice would make a context on the earlier GPU. */
struct device_visit device_enter(int device)
{
    struct device_visit visit = {0};
    int current = -1;
    if (!driver_is_loaded()) {
        visit.error = message_set(GPUSOLVE_ERROR_NO_BACKEND, "libcuda.so.1 cannot be loaded");
    } else if (driver.get_context(&visit.previous_context) != 0 || !visit.previous_context ||
               cudaGetDevice(&current) != cudaSuccess || current != device) {
        visit.switched = true;
        visit.error = cuda_check(cudaSetDevice(device), "opening the GPU");
    }
    return visit;
}

void device_leave(const struct device_visit *visit)
{
    if (visit->switched)
        (void)driver.set_context(visit->previous_context);
}

void device_find_function(const char *name, void *function_pointer)
{
    find_function(driver_is_loaded() ? driver.library : NULL, name, function_pointer);
}
