#ifndef GPUSOLVE_MPS_SYSTEM_TRUST_H
#define GPUSOLVE_MPS_SYSTEM_TRUST_H

#include "mps/system/message.h"

/* Whether nobody but root and `owner` can change what the path names: the file itself, and every
 * directory and link on the way. A sticky directory such as /tmp may be on the way. */
bool trust_path(const char *path, unsigned owner, struct cause *cause);

/* The same for root, and always true for anyone else. */
bool trust_if_root(const char *path, struct cause *cause);

/* Whether root could safely make something in this directory, which may itself be sticky. */
bool trust_passage(const char *path, struct cause *cause);

/* Makes a directory and its parents, mode 0755, where only root and the caller can interfere. */
bool trust_make_directory(const char *path, struct cause *cause);

/* Whether `path` lies directly in a directory that is safe but for being writable by its group, as
 * /var/log is on Ubuntu. Such a path is safe to use through trust_open_directory alone. */
bool trust_has_group_parent(const char *path);

/* Makes and opens a directory that only root and the caller can write, also in such a parent. */
int trust_open_directory(const char *path, struct cause *cause);

#endif
