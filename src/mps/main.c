#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "mps/commands.h"
#include "mps/system/text.h"

static const char usage[] =
    "Usage: gpusolve-mps [--config FILE] COMMAND [OPTION]...\n"
    "Runs NVIDIA's Multi-Process Service for each GPU of a Slurm job, and maps ranks onto it.\n"
    "\n"
    "  exec [OPTION]... -- PROGRAM...   run one rank of any CUDA program under MPS\n"
    "      --map cyclic|block|numa      how the node's ranks are dealt to its GPUs\n"
    "      --gpu N                      pick the GPU; a lone process gets the least loaded\n"
    "      --threads share|PERCENT      limit the rank's part of the GPU's threads\n"
    "      --memory share|SIZE          limit its device memory, as in 4G or 512M\n"
    "      --per-gpu N                  how many share a GPU, where a share cannot tell\n"
    "      --start                      if the site has no daemon, start one\n"
    "      --optional                   without MPS, warn and run all the same\n"
    "  status [--json]                  jobs, GPUs, daemons, servers and clients\n"
    "  status --check                   a health check: fails if a job's daemon is dead\n"
    "  doctor                           check this node, and say how to mend it\n"
    "  --help, --version\n"
    "\n"
    "For Slurm's hooks:\n"
    "  start [--job ID --uid UID --gpus LIST]   LIST holds Slurm indices or UUIDs\n"
    "  stop [--job ID]\n"
    "  task-prolog\n"
    "\n"
    "The config is FILE, GPUSOLVE_MPS_CONFIG or " CONFIG_DEFAULT_PATH ".\n"
    "\n"
    "Examples:\n"
    "  srun --ntasks=16 --gres=gpu:1 gpusolve-mps exec -- ./my_program\n"
    "  mpirun -np 16 gpusolve-mps exec --start --threads share -- ./my_program\n"
    "  for f in *.in; do gpusolve-mps exec -- ./my_program $f & done; wait\n";

static const struct option options[] = {
    {"config", required_argument, NULL, 'c'},  {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},       {"job", required_argument, NULL, 'j'},
    {"uid", required_argument, NULL, 'u'},     {"gpus", required_argument, NULL, 'g'},
    {"map", required_argument, NULL, 'm'},     {"gpu", required_argument, NULL, 'G'},
    {"per-gpu", required_argument, NULL, 'p'}, {"threads", required_argument, NULL, 't'},
    {"memory", required_argument, NULL, 'M'},  {"start", no_argument, NULL, 's'},
    {"optional", no_argument, NULL, 'o'},      {"json", no_argument, NULL, 'J'},
    {"check", no_argument, NULL, 'C'},         {NULL, 0, NULL, 0},
};

static const struct subcommand {
    const char *name, *options;
    int (*run)(const struct request *request);
} subcommands[] = {
    {"start", "jug", command_start},   {"stop", "j", command_stop},
    {"exec", "mGptMso", command_exec}, {"task-prolog", "", command_task_prolog},
    {"status", "JC", command_status},  {"doctor", "", command_doctor},
};

static void store(struct request *request, int letter)
{
    static const char letters[] = "cjugmGptM";
    const char **fields[] = {&request->config,  &request->job,     &request->uid,
                             &request->gpus,    &request->map,     &request->gpu,
                             &request->per_gpu, &request->threads, &request->memory};
    const char *position = strchr(letters, letter);
    if (position)
        *fields[position - letters] = optarg;
    request->start |= letter == 's';
    request->optional |= letter == 'o';
    request->json |= letter == 'J';
    request->check |= letter == 'C';
}

enum parsing { PARSED, ANSWERED, MISUSED };

/* Reads options from `optind` up to the first other word. */
static enum parsing parse_options(int count, char **words, const char *allowed,
                                  struct request *request, struct cause *cause)
{
    for (int letter, at = 1; (letter = getopt_long(count, words, "+:h", options, NULL)) != -1;
         at = optind) {
        if (letter == 'h' || letter == 'V') {
            fputs(letter == 'h' ? usage : "gpusolve-mps " GPUSOLVE_VERSION "\n", stdout);
            return ANSWERED;
        }
        if (letter != 'c' && !strchr(allowed, letter)) {
            cause_set(cause, letter == ':' ? "%.80s needs a value" : "unknown option '%.80s'",
                      words[at]);
            return MISUSED;
        }
        store(request, letter);
    }
    return PARSED;
}

static enum parsing parse(int count, char **words, const struct subcommand **chosen,
                          struct request *request, struct cause *cause)
{
    enum parsing parsing = parse_options(count, words, "", request, cause);
    if (parsing != PARSED)
        return parsing;
    count -= optind;
    words += optind;
    for (size_t i = 0; count > 0 && i < sizeof subcommands / sizeof *subcommands; i++)
        if (strcmp(words[0], subcommands[i].name) == 0)
            *chosen = &subcommands[i];
    if (!*chosen) {
        cause_set(cause, count > 0 ? "unknown command '%.80s'" : "no command%s",
                  count > 0 ? words[0] : "");
        return MISUSED;
    }
    optind = 0;
    parsing = parse_options(count, words, (*chosen)->options, request, cause);
    if (parsing != PARSED)
        return parsing;
    request->command = words + optind;
    if (((*chosen)->run == command_exec) == (optind < count))
        return PARSED;
    if (optind < count)
        cause_set(cause, "unexpected argument '%.80s'", words[optind]);
    else
        cause_set(cause, "exec needs a program to run");
    return MISUSED;
}

/* Otherwise a file that root opens could become its stderr. */
static bool occupy_standard_descriptors(void)
{
    for (int file = 0; file < 3; file++)
        if (fcntl(file, F_GETFD) < 0 && open("/dev/null", O_RDWR) != file)
            return false;
    return true;
}

int main(int count, char **words)
{
    struct request request = {.config = text_variable("GPUSOLVE_MPS_CONFIG")};
    const struct subcommand *subcommand = NULL;
    struct cause cause;
    if (!occupy_standard_descriptors())
        return STATUS_REFUSED;
    if (getuid() != geteuid() || getgid() != getegid()) {
        say(LOG_ERR, "this program must not be set-uid or set-gid");
        return STATUS_REFUSED;
    }
    /* If it came ignored, no child could be waited for. */
    signal(SIGCHLD, SIG_DFL);
    enum parsing parsing = parse(count, words, &subcommand, &request, &cause);
    if (parsing == MISUSED) {
        say(LOG_ERR, "%s; see gpusolve-mps --help", cause.text);
        return STATUS_REFUSED;
    }
    int status = parsing == PARSED ? subcommand->run(&request) : STATUS_OK;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    say(LOG_ERR, "cannot write the output: %s", strerror(errno));
    return STATUS_FAILED;
}
