#include "mps/teardown.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "mps/cgroup.h"
#include "mps/control.h"
#include "mps/neighbours.h"
#include "mps/system/identity.h"
#include "mps/system/smi.h"
#include "mps/system/text.h"
#include "mps/system/waiting.h"

void troubles_add(struct troubles *troubles, const char *format, ...)
{
    char text[sizeof troubles->list.text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    cause_set(&troubles->list, "%s%s%s", troubles->list.text, troubles->list.text[0] ? "; " : "",
              text);
}

/* For steps that take no time unless something hangs. */
static double short_time(const struct config *config)
{
    return config->stop_timeout < 2 ? config->stop_timeout : 2;
}

/* A dying process may need this long to give back its memory, whatever the config says. */
static double dying_time(const struct config *config)
{
    return config->stop_timeout > 2 ? config->stop_timeout : 2;
}

static void note_holder(const char *text, struct troubles *troubles)
{
    if (!troubles->gpu_is_held)
        cause_set(&troubles->holder, "%s", text);
    troubles->gpu_is_held = true;
    troubles_add(troubles, "%s", text);
}

static void note_survivor(const struct process *process, const char *role,
                          struct troubles *troubles)
{
    struct cause holder;
    cause_set(&holder, "the GPU is still held by %s %d (%s)%s", role, process->pid, process->name,
              process->is_zombie ? ", a zombie with threads left" : "");
    note_holder(holder.text, troubles);
}

/* Sends a signal, or none for 0, to the job's daemons and servers. False if none is alive. */
static bool signal_daemons(const struct job *job, int signal_number)
{
    struct process_list list;
    bool any = !job_list_processes(job, &list);
    for (int i = 0; i < list.count; i++) {
        any |= list.at[i].is_alive;
        if (signal_number)
            process_signal(&list.at[i], signal_number);
    }
    free(list.at);
    return any;
}

static bool await_daemons(const struct job *job, int repeated_signal, double deadline)
{
    struct waiting waiting = waiting_until(deadline);
    /* One look can miss a process that forks and exits behind it. */
    for (int empty_looks = 0; empty_looks < 2;) {
        empty_looks = signal_daemons(job, repeated_signal) ? 0 : empty_looks + 1;
        if (empty_looks == 0 && !waiting_goes_on(&waiting))
            return false;
    }
    return true;
}

/* Returns whether every daemon that answers agreed. Plain `quit` would wait for clients for ever.
 */
static bool ask_to_quit(const struct config *config, const struct job *job, double deadline,
                        struct troubles *troubles)
{
    struct child children[MOST_GPUS];
    char request[32];
    int count = job->gpus.count;
    TEXT_FORMAT(request, "quit -t %d", config->stop_timeout < 1 ? 1 : (int)config->stop_timeout);
    for (int slot = 0; slot < count; slot++) {
        if (job->phase == PHASE_RUNNING && !job_daemon_lives(job, slot))
            troubles_add(troubles, "the daemon for %s had died", job->gpus.at[slot].uuid);
        control_send(&children[slot], job, slot, request);
    }
    bool all_agreed = true;
    for (int slot = 0; slot < count; slot++)
        all_agreed &= child_finish(&children[slot], deadline, NULL);
    return all_agreed;
}

static void report_remains(const struct job *job, struct troubles *troubles)
{
    struct process_list list;
    if (!job_list_processes(job, &list))
        note_holder("cannot read /proc, so the GPU may still be held", troubles);
    for (int i = 0; i < list.count; i++)
        if (list.at[i].is_alive)
            note_survivor(&list.at[i], "MPS process", troubles);
    free(list.at);
}

void teardown_daemons(const struct config *config, const struct job *job, struct troubles *troubles)
{
    if (!job_has_daemons(job))
        return;
    /* The half second lets `quit -t` run out first. */
    double deadline = clock_seconds() + config->stop_timeout + 0.5;
    if (!ask_to_quit(config, job, deadline, troubles))
        deadline = clock_seconds() + 0.25;
    if (!await_daemons(job, 0, deadline)) {
        signal_daemons(job, SIGTERM);
        signal_daemons(job, SIGCONT);
        bool obeyed = await_daemons(job, 0, clock_seconds() + short_time(config));
        troubles_add(troubles, "MPS did not quit, and was sent %s", obeyed ? "TERM" : "KILL");
        if (!obeyed && !await_daemons(job, SIGKILL, clock_seconds() + dying_time(config)))
            report_remains(job, troubles);
    }
    if (identity_is_root() && !troubles->gpu_is_held)
        cgroup_remove(job);
}

static bool is_client(const struct job *job, const struct process *process)
{
    char pipe[sizeof job->daemons->pipe_directory];
    if (process->uid != job->account.uid ||
        !process_get_variable(process, PIPE_VARIABLE, pipe, sizeof pipe))
        return false;
    for (int slot = 0; slot < job->gpus.count; slot++)
        if (strcmp(pipe, job->daemons[slot].pipe_directory) == 0)
            return true;
    return false;
}

/* Killing a client in mid-kernel can wedge the server, so the server lets go of it first. A client
 * of which it does not let go is killed later, when the server has gone. */
static void detach_clients(const struct config *config, const struct job *job, int slot,
                           double deadline, struct process_list *strays)
{
    struct pids servers, clients;
    control_list_servers(job, slot, clock_seconds() + short_time(config), &servers);
    for (int s = 0; s < servers.count && clock_seconds() < deadline; s++) {
        control_list_clients(job, slot, servers.at[s], deadline, &clients);
        for (int c = 0; c < clients.count; c++) {
            struct process client;
            if (!process_read(clients.at[c], &client) || !is_client(job, &client))
                continue;
            process_list_add(strays, &client);
            char request[64];
            TEXT_FORMAT(request, "terminate_client %d %d", servers.at[s], client.pid);
            char *answer =
                clock_seconds() < deadline ? control_ask(job, slot, request, deadline, NULL) : NULL;
            if (answer && strcmp(text_trim(answer), "0") == 0)
                process_signal(&client, SIGKILL);
            free(answer);
        }
    }
}

static bool has_pid(const struct process_list *list, pid_t pid)
{
    for (int i = 0; i < list->count; i++)
        if (list->at[i].pid == pid)
            return true;
    return false;
}

/* Adds the user's processes that the driver sees on the job's GPUs. Other users' are not ours. */
static void find_holders(const struct config *config, const struct job *job,
                         struct process_list *strays, struct process_list *others,
                         struct troubles *troubles)
{
    struct pids holders;
    struct cause cause;
    if (!smi_list_holders(config, &job->gpus, &holders, &cause))
        troubles_add(troubles, "could not list the GPU's processes: %s", cause.text);
    for (int i = 0; i < holders.count; i++) {
        struct process holder;
        pid_t pid = holders.at[i];
        if (has_pid(strays, pid) || has_pid(others, pid) || !process_read(pid, &holder) ||
            !holder.is_alive || holder.uid != job->account.uid)
            continue;
        if (is_client(job, &holder))
            process_list_add(strays, &holder);
        else if (!neighbour_may_own(config, job, &holder))
            process_list_add(others, &holder);
    }
}

static bool await_all(const struct process_list *list, double deadline)
{
    struct waiting waiting = waiting_until(deadline);
    for (int i = 0; i < list->count; i++)
        while (process_still_lives(&list->at[i]))
            if (!waiting_goes_on(&waiting))
                return false;
    return true;
}

static void signal_all(const struct process_list *list, int signal_number)
{
    for (int i = 0; i < list->count; i++)
        process_signal(&list->at[i], signal_number);
}

static void expect_to_end(const struct process_list *list, const char *role, double deadline,
                          struct troubles *troubles)
{
    await_all(list, deadline);
    for (int i = 0; i < list->count; i++)
        if (process_still_lives(&list->at[i]))
            note_survivor(&list->at[i], role, troubles);
}

void teardown_job(const struct config *config, const struct job *job, struct troubles *troubles)
{
    struct process_list strays = {0}, others = {0};
    double deadline = clock_seconds() + config->stop_timeout;
    /* Before that phase the gate was shut, so there can be no client. */
    bool had_clients = job->phase == PHASE_RUNNING;
    for (int slot = 0; had_clients && slot < job->gpus.count && clock_seconds() < deadline; slot++)
        detach_clients(config, job, slot, deadline, &strays);
    teardown_daemons(config, job, troubles);
    if (had_clients && !troubles->gpu_is_held)
        find_holders(config, job, &strays, &others, troubles);

    if (strays.count > 0)
        troubles_add(troubles, "ended %d client%s that outlived the job", strays.count,
                     strays.count == 1 ? "" : "s");
    signal_all(&strays, SIGTERM);
    if (!await_all(&strays, clock_seconds() + short_time(config)))
        signal_all(&strays, SIGKILL);
    deadline = clock_seconds() + dying_time(config);
    expect_to_end(&strays, "client", deadline, troubles);
    expect_to_end(&others, "the user's process", deadline, troubles);
    free(strays.at);
    free(others.at);
}
