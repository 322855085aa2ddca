/* The input's first line is the header, so that mutations need not mend its length. Without a
 * line end, the input is all that follows the magic. */
#include <string.h>

#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *end = size ? memchr(data, '\n', size) : NULL;
    size_t length = end ? (size_t)(end - data) + 1 : 0;
    uint8_t version = (uint8_t)(1 + length % 3);
    const uint8_t prefix[12] = {
        0x93, 'N', 'U', 'M', 'P', 'Y', version, 0, (uint8_t)length, (uint8_t)(length >> 8)};
    size_t prefix_size = version == 1 ? 10 : 12;
    fuzz_reader(prefix, end ? prefix_size : 6, data, size);
    return 0;
}
