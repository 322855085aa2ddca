#include "comm/binding.h"

#include <sched.h>

bool binding_has_one_processor(void)
{
    cpu_set_t given;
    return sched_getaffinity(0, sizeof given, &given) == 0 && CPU_COUNT(&given) == 1;
}

#ifdef HAS_HWLOC
#include <hwloc.h>

int binding_choose(pthread_t thread, int from_last)
{
    hwloc_topology_t topology = NULL;
    hwloc_bitmap_t allowed = hwloc_bitmap_alloc();
    if (!allowed || hwloc_topology_init(&topology) != 0) {
        hwloc_bitmap_free(allowed);
        return -1;
    }
    int count = 0, chosen = -1;
    if (hwloc_topology_load(topology) == 0 &&
        hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_THREAD) == 0)
        count = hwloc_get_nbobjs_inside_cpuset_by_type(topology, allowed, HWLOC_OBJ_PU);
    hwloc_obj_t processor =
        count > 0 ? hwloc_get_obj_inside_cpuset_by_type(topology, allowed, HWLOC_OBJ_PU,
                                                        (unsigned)(count - 1 - from_last % count))
                  : NULL;
    if (processor && hwloc_set_thread_cpubind(topology, thread, processor->cpuset, 0) == 0)
        chosen = (int)processor->os_index;
    hwloc_bitmap_free(allowed);
    hwloc_topology_destroy(topology);
    return chosen;
}
#else
int binding_choose(pthread_t thread, int from_last)
{
    (void)thread, (void)from_last;
    return -1;
}
#endif
