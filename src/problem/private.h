/* Marks a function that libgpusolve exports for our other libraries alone. Its symbol carries the
 * release, so that the loader refuses two libraries that do not belong together. */
#ifndef GPUSOLVE_PROBLEM_PRIVATE_H
#define GPUSOLVE_PROBLEM_PRIVATE_H

#define PRIVATE_API(name) __asm__("gpusolve_private_" #name) __attribute__((visibility("default")))

#endif
