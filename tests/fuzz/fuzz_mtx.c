/* The input is what follows the banner's first word. */
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char banner[] = "%%MatrixMarket ";
    fuzz_reader(banner, sizeof banner - 1, data, size);
    return 0;
}
