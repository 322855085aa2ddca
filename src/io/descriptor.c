#include "io/descriptor.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

static bool wait_to_retry(int fd, short event)
{
    if (errno == EAGAIN && poll(&(struct pollfd){.fd = fd, .events = event}, 1, -1) >= 0)
        return true;
    return errno == EINTR;
}

int64_t descriptor_read(int fd, void *bytes, size_t size, int64_t offset)
{
    size_t done = 0;
    while (done < size) {
        char *to = (char *)bytes + done;
        ssize_t got = offset == DESCRIPTOR_NEXT ? read(fd, to, size - done)
                                                : pread(fd, to, size - done, offset + (off_t)done);
        if (got == 0)
            break;
        if (got > 0)
            done += (size_t)got;
        else if (!wait_to_retry(fd, POLLIN))
            return -1;
    }
    return (int64_t)done;
}

bool descriptor_write(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = write(fd, (const char *)bytes + done, size - done);
        if (put >= 0)
            done += (size_t)put;
        else if (!wait_to_retry(fd, POLLOUT))
            return false;
    }
    return true;
}
