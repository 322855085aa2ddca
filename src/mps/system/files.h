/* Small file operations. `directory` is a descriptor or AT_FDCWD; failures leave errno set. */
#ifndef GPUSOLVE_MPS_SYSTEM_FILES_H
#define GPUSOLVE_MPS_SYSTEM_FILES_H

#include <dirent.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* A whole regular file with a terminator added, for the caller to free. `length` may be NULL. */
char *file_read(int directory, const char *path, size_t limit, size_t *length);

/* Writes to a file that exists, such as one of the kernel's. */
bool file_put(const char *path, const char *text);

/* Closes a descriptor that may be -1, and keeps errno. */
void file_close(int file);

/* Sets an ACL that lets the owner, and `uid` with the rwx bits of `access`, in and nobody else. */
bool file_grant(int file, uid_t uid, unsigned access);

/* These two follow no link in the last component. */
int directory_open(int directory, const char *path);
DIR *directory_list(int directory, const char *path);

/* The next name other than "." and "..", or NULL. A NULL listing is empty. */
const char *directory_next(DIR *listing);
void directory_close(DIR *listing);

/* Removes a file or a tree of any depth. It follows no link and enters no mount. */
bool tree_remove(int directory, const char *name);

/* Closes every descriptor from 3 up but `kept`. */
void descriptors_close_except(int kept);

#endif
