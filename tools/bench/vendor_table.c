#include "bench/vendor_table.h"

#define ENTRY(name) (name),

const struct vendor_table *gpusolve_private_vendor(void)
{
    static const struct vendor_table table = {VENDOR_ROUTINES(ENTRY)};
    return &table;
}
