#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/json.h"
#include "mps/commands.h"
#include "mps/control.h"
#include "mps/exec/rootless.h"
#include "mps/runtime.h"
#include "mps/system/identity.h"
#include "mps/system/text.h"
#include "mps/system/trust.h"

struct report {
    bool is_json;
    double timeout;
    int jobs;
};

static void print_client(const struct report *report, pid_t pid, bool is_first)
{
    struct process client;
    const char *command = process_read(pid, &client) ? client.name : NULL;
    if (report->is_json) {
        printf("%s{\"pid\": %d, \"command\": ", is_first ? "" : ", ", pid);
        json_string(stdout, command);
        fputs("}", stdout);
    } else {
        printf("      client %d %s\n", pid, command ? command : "");
    }
}

static void print_server(const struct report *report, const struct job *job, int slot, pid_t pid,
                         bool is_first)
{
    char request[64];
    struct pids clients;
    double deadline = clock_seconds() + report->timeout;
    TEXT_FORMAT(request, "get_server_status %d", pid);
    char *answer = control_ask(job, slot, request, deadline, NULL);
    char *status = answer ? text_trim(answer) : NULL;
    if (status)
        text_make_printable(status);
    control_list_clients(job, slot, pid, deadline, &clients);
    if (report->is_json) {
        printf("%s{\"pid\": %d, \"status\": ", is_first ? "" : ", ", pid);
        json_string(stdout, status);
        fputs(", \"clients\": [", stdout);
    } else {
        printf("    server %d %s, %d client%s\n", pid, status ? status : "(no status)",
               clients.count, clients.count == 1 ? "" : "s");
    }
    for (int i = 0; i < clients.count; i++)
        print_client(report, clients.at[i], i == 0);
    fputs(report->is_json ? "]}" : "", stdout);
    free(answer);
}

static void print_gpu_json(const struct job *job, int slot, bool answers)
{
    const struct gpu *gpu = &job->gpus.at[slot];
    const struct daemon *daemon = &job->daemons[slot];
    printf("%s\n  {\"uuid\": ", slot ? "," : "");
    json_string(stdout, gpu->uuid);
    if (gpu->index == UNKNOWN)
        fputs(", \"index\": null", stdout);
    else
        printf(", \"index\": %d", gpu->index);
    fputs(", \"pipe_directory\": ", stdout);
    json_string(stdout, daemon->pipe_directory[0] ? daemon->pipe_directory : NULL);
    if (job->phase == PHASE_RUNNING)
        printf(", \"daemon\": {\"pid\": %d, \"answers\": %s}", daemon->pid,
               answers ? "true" : "false");
    else
        fputs(", \"daemon\": null", stdout);
    fputs(", \"servers\": [", stdout);
}

static void print_gpu(const struct report *report, const struct job *job, int slot)
{
    struct pids servers = {0};
    bool is_running = job->phase == PHASE_RUNNING;
    bool answers =
        is_running && control_list_servers(job, slot, clock_seconds() + report->timeout, &servers);
    if (report->is_json)
        print_gpu_json(job, slot, answers);
    else if (is_running)
        printf("  %s: daemon %d %s\n", job->gpus.at[slot].uuid, job->daemons[slot].pid,
               answers ? "answers" : "does not answer");
    else
        printf("  %s: no daemon\n", job->gpus.at[slot].uuid);
    for (int i = 0; i < servers.count; i++)
        print_server(report, job, slot, servers.at[i], i == 0);
    fputs(report->is_json ? "]}" : "", stdout);
}

static void print_job(struct report *report, const struct job *job)
{
    const char *reason = job->reason.text, *phase = phase_names[job->phase];
    bool is_own = text_starts_with(job->name, OWN_JOB_PREFIX);
    if (report->is_json) {
        printf("%s\n {\"job\": ", report->jobs ? "," : "");
        json_string(stdout, job->name);
        printf(", \"uid\": %u, \"state\": \"%s\", \"reason\": ", job->account.uid, phase);
        json_string(stdout, *reason ? reason : NULL);
        printf(", \"started_by\": \"%s\", \"gpus\": [", is_own ? "exec" : "hooks");
    } else {
        printf("job %s of uid %u%s: %s%s%s\n", job->name, job->account.uid,
               is_own ? ", from exec --start" : "", phase, *reason ? ": " : "", reason);
    }
    for (int slot = 0; slot < job->gpus.count; slot++)
        print_gpu(report, job, slot);
    fputs(report->is_json ? "]}" : "", stdout);
    report->jobs++;
}

static void print_directory(struct report *report, const char *runtime_dir)
{
    struct job_names names = runtime_list(runtime_dir);
    for (int i = 0; i < names.count; i++) {
        struct job job;
        struct cause cause;
        enum job_loading loading = job_load(&job, runtime_dir, names.at[i], &cause);
        if (loading == JOB_UNREADABLE)
            say(LOG_WARNING, "%s", cause.text);
        else if (loading == JOB_LOADED && job_is_callers(&job))
            print_job(report, &job);
    }
    free(names.at);
}

/* The slot of a daemon that should be there and is not, or UNKNOWN. */
static int find_dead(const struct job *job)
{
    for (int slot = 0; job->phase == PHASE_RUNNING && slot < job->gpus.count; slot++)
        if (!control_daemon_exists(job, slot))
            return slot;
    return UNKNOWN;
}

static bool check_job(const struct config *config, const char *name)
{
    struct job job;
    struct cause cause;
    /* A stop ends the daemons before it removes the state, and may do both between two looks. */
    for (int look = 0; look < 2; look++) {
        enum job_loading loading = job_load(&job, config->runtime_dir, name, &cause);
        int dead = loading == JOB_LOADED && job_is_callers(&job) ? find_dead(&job) : UNKNOWN;
        if ((loading != JOB_UNREADABLE && dead == UNKNOWN) ||
            runtime_is_locked(config->runtime_dir, name))
            return true;
        if (dead != UNKNOWN)
            cause_set(&cause, "its MPS daemon for %s is dead", job.gpus.at[dead].uuid);
    }
    printf("job %s: %s\n", name, cause.text);
    return false;
}

/* It runs no program, so a daemon that hangs cannot hold it up. */
static bool check_jobs(const struct config *config)
{
    struct job_names names = runtime_list(config->runtime_dir);
    bool ok = true;
    for (int i = 0; i < names.count; i++)
        ok &= check_job(config, names.at[i]);
    free(names.at);
    return ok;
}

int command_status(const struct request *request)
{
    struct config config;
    struct cause cause;
    char own[PATH_SIZE];
    identity_read_namespace();
    if (request->check && request->json) {
        say(LOG_ERR, "--check prints no JSON; see gpusolve-mps --help");
        return STATUS_REFUSED;
    }
    enum config_result loaded = config_load(&config, request->config, &cause);
    if (loaded != CONFIG_GOOD)
        say(LOG_WARNING, "%s", cause.text);
    /* As with stop, a bad line must not hide the jobs: removing the hooks depends on this list. */
    if (loaded == CONFIG_REFUSED)
        return STATUS_REFUSED;
    if (request->check)
        return !check_jobs(&config)    ? STATUS_FAILED
               : loaded != CONFIG_GOOD ? STATUS_REFUSED
                                       : STATUS_OK;

    struct report report = {request->json, config.start_timeout < 2 ? config.start_timeout : 2, 0};
    fputs(report.is_json ? "{\"jobs\": [" : "", stdout);
    print_directory(&report, config.runtime_dir);
    /* Root does not read the state of users' own daemons, which they can write. */
    if (rootless_runtime_dir(own) && trust_path(own, geteuid(), &cause))
        print_directory(&report, own);
    if (report.is_json)
        puts("]}");
    else if (report.jobs == 0)
        puts(identity_is_root() ? "no job on this node" : "no job of yours on this node");
    return loaded == CONFIG_BAD_LINE ? STATUS_REFUSED : STATUS_OK;
}
