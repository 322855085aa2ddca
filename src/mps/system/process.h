/* Processes as /proc shows them. A pid and a start time name one process for good. */
#ifndef GPUSOLVE_MPS_SYSTEM_PROCESS_H
#define GPUSOLVE_MPS_SYSTEM_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process {
    pid_t pid, parent;
    uid_t uid;
    gid_t gid;
    uint64_t started, tag;
    /* A zombie is not alive, unless threads of it are left, which keep its files open. */
    bool is_alive, is_zombie;
    char name[64];
};

struct process_list {
    struct process *at;
    int count;
};

/* False if there is no such process. */
bool process_read(pid_t pid, struct process *process);

/* Replaces the process by its parent. False at the top. */
bool process_read_parent(struct process *process);

bool process_still_lives(const struct process *process);

/* Does nothing if the pid now belongs to another process. */
void process_signal(const struct process *process, int signal_number);

/* Marks this process and all its descendants. They can lower the tag, but not raise it. */
bool process_set_tag(uint64_t tag);

/* The value that it was started with; false if there is none, or it cannot be read in time. */
bool process_get_variable(const struct process *process, const char *name, char *value,
                          size_t size);

/* The first word of its command line, to be freed, or NULL. */
char *process_get_title(const struct process *process);

/* Every process of this effective gid, to be freed with free(list->at). False if /proc cannot be
 * read whole. */
bool process_list_group(gid_t gid, struct process_list *list);

bool process_list_add(struct process_list *list, const struct process *process);

#endif
