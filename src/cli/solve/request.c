#include "cli/solve/request.h"

#include <stdio.h>
#include <string.h>

#include "cli/common/options.h"

const char *const task_names[] = {"solve", "inv", "logdet"};
const char *const assumption_names[] = {"general", "pos", NULL};
const char *const triangle_names[] = {NULL, "lower", "upper", NULL};

static const char *const help_heads[] = {
    [TASK_SOLVE] =
        "Usage: gpusolve solve A [B] [-o X] [OPTION]...\n"
        "       gpusolve solve --list FILE [OPTION]...\n"
        "Solve A X = B and check every answer.\n"
        "\n"
        "A is (n, n) or a batch (..., n, n). B is (n) or (..., n, k), with batch axes that\n"
        "broadcast as in NumPy, or has a vector for each matrix of A.\n",
    [TASK_INV] = "Usage: gpusolve inv A [-o X] [OPTION]...\n"
                 "       gpusolve inv --list FILE [OPTION]...\n"
                 "Invert A and check every answer.\n"
                 "\n"
                 "A is (n, n) or a batch (..., n, n), and X has its shape.\n",
    [TASK_LOGDET] =
        "Usage: gpusolve logdet A [-o X] [OPTION]...\n"
        "       gpusolve logdet --list FILE [OPTION]...\n"
        "Give the sign of det A and log |det A|, as numpy.linalg.slogdet does.\n"
        "\n"
        "A is (n, n) or a batch (..., n, n), and X is (2) or (..., 2). A singular matrix\n"
        "gives 0 and -inf.\n"};

static const char help_files[] =
    "Files are Matrix Market, .npy or delimited text, plain or gzipped, or .npz, HDF5\n"
    "or MATLAB .mat, in which FILE:NAME picks an array.\n"
    "\n"
    "  -o, --output X     write X here, in the format of its extension (default: stdout)\n"
    "      --assume KIND  general (LU, the default) or pos: A is symmetric or Hermitian\n"
    "                     and positive definite (Cholesky)\n"
    "      --triangle T   lower or upper: with pos, use only this half of A\n";

static const char help_with_b[] =
    "      --rhs rowsum   without B: take b = A*1, so that x should be all ones\n"
    "      --logdet FILE  also write the sign of det A and log |det A| for each system\n"
    "      --distribute   solve one system on all ranks, each holding a part of A\n"
    "      --grid RxC     with it, lay the ranks out in R rows and C columns\n"
    "      --list FILE    solve a line 'A B X' at a time, paths relative to FILE\n";

static const char help_without_b[] =
    "      --list FILE    take a line 'A X' at a time, paths relative to FILE\n";

static const char help_options[] =
    "      --resume       skip the lines of the list that an earlier run has done\n"
    "      --part I/N     solve the Ith of N shares of the list, counting from 1\n"
    "      --journal DIR  record finished lines here (default: hidden, beside the list)\n"
    "      --report FILE  write statuses, errors and times as JSON\n"
    "      --results FILE write each system's status and errors, as .csv or .npy\n"
    "      --backend B    auto, cuda or cpu\n"
    "      --engine E     auto, native (our kernels) or vendor\n"
    "      --graphs WHEN  replay calls as CUDA graphs: auto (if they repeat), on or off\n"
    "      --type T       f32, f64, c64 or c128 (default: what holds both A and B)\n"
    "      --factor-type F\n"
    "                     auto, same or single: whether to refine a double-precision X\n"
    "                     from single-precision factors where that pays, never or always\n"
    "      --labels WHEN  yes or no: whether a column of text that counts the rows is labels\n"
    "      --decimal MARK point or comma, for text that can be read with either\n"
    "      --batch-axis A first or last: the axis of a MATLAB array that counts the systems\n"
    "      --refine       refine every answer, not only the doubtful ones\n"
    "      --equilibrate  balance the columns too; rows always are\n"
    "      --condition    estimate rcond as well as LAPACK does, for every system\n"
    "      --no-check     skip the checks and refinement\n"
    "      --strict       exit with 3 for ill-conditioned systems too (the default)\n"
    "      --no-strict    exit with 0 for them\n"
    "      --mpi MODE     auto, on, or off for tasks that each have their own files\n"
    "  -q, --quiet        no progress and no summary; warnings and errors remain\n"
    "  -h, --help         show this help\n"
    "\n"
    "Exit status: 0 all solved; 1 the machine failed; 2 bad usage or input; 3 some\n"
    "system is neither ok nor unchecked, and X is written.\n"
    "\n"
    "Examples:\n";

static const char *const help_examples[] = {
    [TASK_SOLVE] =
        "  gpusolve solve A.npy B.npy -o X.npy\n"
        "  gpusolve solve K.npy y.npy --assume pos -o alpha.npy --logdet logdet.txt\n"
        "  gpusolve solve matrix.mtx.gz --rhs rowsum --report report.json\n"
        "  srun --mpi=pmix -n 4 gpusolve solve --list systems.txt\n"
        "  srun --mpi=pmix -n 8 --gpus-per-task=1 gpusolve solve A.npy B.npy --distribute\n",
    [TASK_INV] = "  gpusolve inv A.npy -o X.npy\n"
                 "  gpusolve inv covariances.h5 --assume pos -o precisions.h5\n",
    [TASK_LOGDET] = "  gpusolve logdet A.npy\n"
                    "  gpusolve logdet K.npy --assume pos -o logdets.csv\n"};

void request_print_help(enum task task)
{
    printf("%s%s%s%s%s", help_heads[task], help_files,
           task == TASK_SOLVE ? help_with_b : help_without_b, help_options, help_examples[task]);
}

static const struct option options[] = {
    {"output", required_argument, NULL, 'o'},
    {"rhs", required_argument, NULL, 'r'},
    {"assume", required_argument, NULL, 'a'},
    {"triangle", required_argument, NULL, 'i'},
    {"logdet", required_argument, NULL, 'G'},
    {"list", required_argument, NULL, 'l'},
    {"report", required_argument, NULL, 'R'},
    {"results", required_argument, NULL, 'T'},
    {"resume", no_argument, NULL, 'u'},
    {"part", required_argument, NULL, 'p'},
    {"journal", required_argument, NULL, 'j'},
    {"backend", required_argument, NULL, 'b'},
    {"engine", required_argument, NULL, 'e'},
    {"graphs", required_argument, NULL, 'g'},
    {"type", required_argument, NULL, 't'},
    {"factor-type", required_argument, NULL, 'F'},
    {"labels", required_argument, NULL, 'L'},
    {"decimal", required_argument, NULL, 'D'},
    {"batch-axis", required_argument, NULL, 'B'},
    {"refine", no_argument, NULL, 'f'},
    {"equilibrate", no_argument, NULL, 'E'},
    {"condition", no_argument, NULL, 'c'},
    {"no-check", no_argument, NULL, 'n'},
    {"strict", no_argument, NULL, 's'},
    {"no-strict", no_argument, NULL, 'S'},
    {"mpi", required_argument, NULL, 'm'},
    {"quiet", no_argument, NULL, 'q'},
    {"help", no_argument, NULL, 'h'},
    {"distribute", no_argument, NULL, 'd'},
    {"grid", required_argument, NULL, 'x'},
    {0},
};

static void take_path(const char *option, const char **path, struct failure *failure)
{
    if (*path)
        fail(failure, EXIT_USAGE, "%s is given twice", option);
    else if (*optarg == '\0')
        fail(failure, EXIT_USAGE, "%s needs a file name, and got an empty one", option);
    *path = optarg;
}

static void take_part(struct request *request, struct failure *failure)
{
    const char *slash = strchr(optarg, '/');
    char first[64];
    snprintf(first, sizeof first, "%.*s", (int)strcspn(optarg, "/"), optarg);
    int64_t part = 0, parts = 0;
    struct failure detail = {0};
    if ((slash && !parse_integer("--part", slash + 1, 1, MOST_PARTS, &parts, &detail)) ||
        !parse_integer("--part", first, 1, slash ? parts : MOST_PARTS, &part, &detail)) {
        fail(failure, EXIT_USAGE, "--part takes I/N with I from 1 to N, such as 3/10, not '%s'",
             optarg);
        return;
    }
    request->part = (int)part;
    request->parts = (int)parts;
}

static void take_grid(struct request *request, struct failure *failure)
{
    const char *cross = strchr(optarg, 'x');
    char first[64];
    snprintf(first, sizeof first, "%.*s", (int)strcspn(optarg, "x"), optarg);
    struct failure detail = {0};
    if (!cross || !parse_integer("--grid", first, 1, INT32_MAX, &request->grid[0], &detail) ||
        !parse_integer("--grid", cross + 1, 1, INT32_MAX, &request->grid[1], &detail))
        fail(failure, EXIT_USAGE, "--grid takes ROWSxCOLUMNS, such as 2x4, not '%s'", optarg);
}

static void take_option(int option, struct request *request, struct failure *failure)
{
    static const char *const right_hand_sides[] = {"rowsum", NULL};
    static const char *const mpi_modes[] = {"auto", "on", "off", NULL};
    static const char *const answers[] = {"yes", "no", NULL};
    static const char *const marks[] = {"point", "comma", NULL};
    static const char *const axes[] = {"first", "last", NULL};
    switch (option) {
    case 'o':
        take_path("-o", &request->x, failure);
        break;
    case 'G':
        take_path("--logdet", &request->logdets, failure);
        request->goal.adds_logdets = true;
        break;
    case 'a':
        request->goal.method =
            (gpusolve_method)parse_choice("--assume", optarg, assumption_names, failure);
        break;
    case 'i':
        request->goal.triangle =
            GPUSOLVE_LOWER +
            parse_choice("--triangle", optarg, triangle_names + GPUSOLVE_LOWER, failure);
        break;
    case 'l':
        take_path("--list", &request->list, failure);
        break;
    case 'R':
        take_path("--report", &request->report, failure);
        break;
    case 'T':
        take_path("--results", &request->results, failure);
        break;
    case 'j':
        take_path("--journal", &request->journal, failure);
        break;
    case 'u':
        request->resume = true;
        break;
    case 'p':
        take_part(request, failure);
        break;
    case 'r':
        parse_choice("--rhs", optarg, right_hand_sides, failure);
        request->rowsum = failure->status == 0;
        break;
    case 'b':
        request->backend = parse_backend(optarg, failure);
        break;
    case 'e':
        request->engine = parse_engine(optarg, failure);
        break;
    case 'F':
        request->factor_type = parse_factor_type(optarg, failure);
        break;
    case 'g':
        request->flags &= ~(uint64_t)(GPUSOLVE_GRAPHS_ON | GPUSOLVE_GRAPHS_OFF);
        request->flags |= parse_graphs(optarg, failure);
        break;
    case 't':
        request->goal.type = parse_type(optarg, failure);
        break;
    case 'm':
        request->mpi = (enum mpi_mode)parse_choice("--mpi", optarg, mpi_modes, failure);
        break;
    case 'L':
        request->reading.labels =
            IO_LABELS_YES + parse_choice("--labels", optarg, answers, failure);
        break;
    case 'D':
        request->reading.decimal =
            IO_DECIMAL_POINT + parse_choice("--decimal", optarg, marks, failure);
        break;
    case 'B':
        request->reading.batch_axis =
            IO_BATCH_FIRST + parse_choice("--batch-axis", optarg, axes, failure);
        break;
    case 'f':
        request->flags |= GPUSOLVE_REFINE;
        break;
    case 'E':
        request->flags |= GPUSOLVE_EQUILIBRATE;
        break;
    case 'c':
        request->flags |= GPUSOLVE_CONDITION;
        break;
    case 'n':
        request->flags |= GPUSOLVE_NO_CHECK | GPUSOLVE_OVERWRITE_A;
        break;
    case 'x':
        take_grid(request, failure);
        break;
    case 'd':
        request->distribute = true;
        break;
    case 's':
        request->strictness = STRICT_ON;
        break;
    case 'S':
        request->strictness = STRICT_OFF;
        break;
    case 'q':
        request->quiet = true;
        break;
    default:
        request->help = true;
    }
}

static const char *find_task_conflict(const struct request *request, int files)
{
    const struct goal *goal = &request->goal;
    if (goal->task != TASK_SOLVE && files > 1)
        return "too many files: give A, and name X with -o";
    if (goal->task != TASK_SOLVE && (request->rowsum || request->logdets))
        return "--rhs and --logdet are for 'gpusolve solve'";
    if (goal->triangle != GPUSOLVE_WHOLE && goal->method != GPUSOLVE_CHOLESKY)
        return "--triangle needs --assume pos: a general A has no half that stands for the other";
    if (request->logdets && request->list)
        return "--logdet names one file, so it is not for a list; use 'gpusolve logdet --list'";
    if (request->distribute && (goal->task != TASK_SOLVE || request->logdets))
        return "--distribute only solves A X = B: it has no inverse and no log-determinant";
    if (request->grid[0] && !request->distribute)
        return "--grid is for --distribute";
    return NULL;
}

static const char *find_conflict(const struct request *request, int files)
{
    const char *of_task = find_task_conflict(request, files);
    if (of_task)
        return of_task;
    if (request->list && (files > 0 || request->x))
        return "with --list, the list names every A, B and X";
    if (!request->list && files == 0)
        return "name the file that holds A, or give --list";
    if (!request->list && (request->resume || request->part || request->journal))
        return "--resume, --part and --journal are for the lines of a --list";
    if (files > 2)
        return "too many files: give A and B, and name X with -o";
    if (request->goal.task == TASK_SOLVE && files == 1 && !request->rowsum)
        return "B is missing: name its file, or give --rhs rowsum";
    if (files == 2 && request->rowsum)
        return "give either B or --rhs, not both";
    if (request->flags & GPUSOLVE_NO_CHECK &&
        (request->flags & (GPUSOLVE_REFINE | GPUSOLVE_CONDITION) ||
         request->strictness == STRICT_ON))
        return "--refine, --condition and --strict need the checks that --no-check turns off";
    if (request->distribute && request->factor_type == GPUSOLVE_FACTOR_SINGLE)
        return "--distribute factors in the precision of A, so it takes no --factor-type single";
    if (request->distribute && request->list)
        return "--distribute is for one system; the ranks share a list without it";
    if (request->distribute && request->mpi == MPI_MODE_OFF)
        return "--distribute needs MPI, which --mpi off turns off";
    return NULL;
}

static bool is_dash(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static const char *input_path(const char *path)
{
    return is_dash(path) ? "/dev/stdin" : path;
}

bool request_parse(enum task task, int argc, char **argv, struct request *request,
                   struct failure *failure)
{
    *request = (struct request){.goal.task = task};
    for (;;) {
        struct failure own = {0};
        int option = option_next(argc, argv, ":o:qh", options, &own);
        if (option != -1)
            take_option(option, request, &own);
        if (own.status != 0)
            fail(failure, own.status, "%s", own.message);
        else if (option == -1)
            break;
    }
    int files = argc - optind;
    const char *conflict = request->help ? NULL : find_conflict(request, files);
    if (conflict)
        fail(failure, EXIT_USAGE, "%s; see 'gpusolve %s --help'", conflict, task_names[task]);
    request->a = files > 0 ? input_path(argv[optind]) : NULL;
    request->b = files > 1 ? input_path(argv[optind + 1]) : NULL;
    request->list = input_path(request->list);
    if (files > 1 && is_dash(argv[optind]) && is_dash(argv[optind + 1]))
        fail(failure, EXIT_USAGE, "standard input can hold A or B, not both");
    if (is_dash(request->x))
        request->x = NULL;
    const char *on_stdout = is_dash(request->report)    ? "--report"
                            : is_dash(request->results) ? "--results"
                            : is_dash(request->logdets) ? "--logdet"
                                                        : NULL;
    if (on_stdout)
        fail(failure, EXIT_USAGE, "%s needs a file: standard output is kept for X", on_stdout);
    return failure->status == 0;
}
