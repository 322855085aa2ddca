#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/common/memory.h"
#include "cli/common/options.h"
#include "cli/common/path_conflicts.h"
#include "cli/common/progress.h"
#include "cli/common/threads.h"
#include "cli/gen/generate.h"
#include "common/host.h"
#include "common/integer.h"

static const char help[] =
    "Usage: gpusolve gen -n N [OPTION]... A [B]\n"
    "Write a seeded test system or batch, the same on every machine. B is A times a\n"
    "random X. Each file's extension picks its format.\n"
    "\n"
    "  -n, --size N      rows and columns of each matrix\n"
    "      --count C     a batch of C systems, (C, N, N), for .npy files\n"
    "      --nrhs K      K right-hand sides, as a last axis of B and X\n"
    "      --type T      f32, f64 (default), c64 or c128\n"
    "      --kind KIND   uniform (default), dominant, ill-conditioned, singular,\n"
    "                    wilkinson, hilbert, or definite for --assume pos\n"
    "      --seed S      default 0\n"
    "      --solution X  also write the X that B was made from\n"
    "  -q, --quiet       no progress\n"
    "  -h, --help        show this help\n"
    "\n"
    "Examples:\n"
    "  gpusolve gen -n 4 --kind dominant A.txt B.txt\n"
    "  gpusolve gen -n 1000 --seed 1 A.npy B.npy --solution X.npy\n"
    "  gpusolve gen -n 32 --count 100000 --type f32 A.npy B.npy\n";

enum array { ARRAY_A, ARRAY_B, ARRAY_X, ARRAYS };

#define CHUNK_BYTES (32 * MEBIBYTE)
#define TASK_BYTES (MEBIBYTE / 4)

/* Rows of all three arrays. One chunk is written while the next is made. */
struct chunk {
    char *arrays[ARRAYS];
    int64_t first, rows;
};

struct gen {
    struct recipe recipe;
    int64_t count;
    bool is_batch, has_nrhs, quiet, help;
    const char *paths[ARRAYS];

    struct io_writer *writers[ARRAYS];
    int64_t row_bytes[ARRAYS], task_rows;
    struct chunk making, writing;
    struct failure failure;
};

static void take_option(struct gen *gen, int option)
{
    struct failure *failure = &gen->failure;
    int64_t seed = 0;
    switch (option) {
    case 'n':
        parse_integer("-n", optarg, 1, INT32_MAX, &gen->recipe.n, failure);
        break;
    case 'c':
        gen->is_batch = parse_integer("--count", optarg, 1, INT64_MAX, &gen->count, failure);
        break;
    case 'k':
        gen->has_nrhs = parse_integer("--nrhs", optarg, 1, INT32_MAX, &gen->recipe.nrhs, failure);
        break;
    case 't':
        gen->recipe.type = parse_type(optarg, failure);
        break;
    case 'K':
        gen->recipe.kind =
            (enum matrix_kind)parse_choice("--kind", optarg, matrix_kind_names, failure);
        break;
    case 's':
        parse_integer("--seed", optarg, 0, INT64_MAX, &seed, failure);
        gen->recipe.seed = (uint64_t)seed;
        break;
    case 'x':
        gen->paths[ARRAY_X] = optarg;
        break;
    case 'q':
        gen->quiet = true;
        break;
    default:
        gen->help = true;
    }
}

static bool parse(struct gen *gen, int argc, char **argv)
{
    static const struct option options[] = {
        {"size", required_argument, NULL, 'n'},     {"count", required_argument, NULL, 'c'},
        {"nrhs", required_argument, NULL, 'k'},     {"type", required_argument, NULL, 't'},
        {"kind", required_argument, NULL, 'K'},     {"seed", required_argument, NULL, 's'},
        {"solution", required_argument, NULL, 'x'}, {"quiet", no_argument, NULL, 'q'},
        {"help", no_argument, NULL, 'h'},           {0},
    };
    struct failure *failure = &gen->failure;
    for (int option; (option = option_next(argc, argv, ":n:qh", options, failure)) != -1;)
        take_option(gen, option);
    if (failure->status != 0 || gen->help)
        return failure->status == 0;

    const struct recipe *recipe = &gen->recipe;
    int files = argc - optind;
    if (recipe->n == 0 || files < 1 || files > 2)
        return fail(failure, EXIT_USAGE, "give -n and the files A [B]; see 'gpusolve gen --help'");
    if (recipe->kind == KIND_ILL_CONDITIONED && recipe->n == 1)
        return fail(failure, EXIT_USAGE, "no 1 x 1 matrix is ill-conditioned; give -n 2 or more");
    double elements = (double)gen->count * (double)recipe->n * (double)(recipe->n + recipe->nrhs);
    if (elements > 0x1p56)
        return fail(failure, EXIT_USAGE, "%.1e elements are more than any disk holds", elements);
    for (int i = 0; i < files; i++)
        gen->paths[i] = argv[optind + i];
    return true;
}

static bool open_files(struct gen *gen)
{
    static const char *const roles[ARRAYS] = {"A", "B", "the solution"};
    struct file_use uses[ARRAYS];
    for (int i = 0; i < ARRAYS; i++)
        uses[i] = (struct file_use){gen->paths[i], roles[i], 0, true};
    if (!path_conflicts_check(uses, ARRAYS, &gen->failure))
        return false;

    const struct recipe *recipe = &gen->recipe;
    for (int i = 0; i < ARRAYS; i++) {
        int64_t columns = i == ARRAY_A ? recipe->n : recipe->nrhs;
        gen->row_bytes[i] = columns * (int64_t)gpusolve_type_size(recipe->type);
        struct io_shape shape = {.type = recipe->type};
        if (gen->is_batch)
            shape.size[shape.axes++] = gen->count;
        shape.size[shape.axes++] = recipe->n;
        if (i == ARRAY_A || gen->has_nrhs)
            shape.size[shape.axes++] = columns;
        struct io_error error;
        gen->writers[i] = gen->paths[i] ? io_writer_open(gen->paths[i], &shape, &error) : NULL;
        if (gen->paths[i] && !gen->writers[i])
            return fail_io(&gen->failure, &error);
    }
    return true;
}

static int64_t rows_in_slice(const struct gen *gen)
{
    return gen->is_batch ? gen->recipe.n : 1;
}

static void write_chunk(struct gen *gen)
{
    const struct chunk *chunk = &gen->writing;
    struct io_error error;
    for (int i = 0; i < ARRAYS && chunk->rows > 0 && gen->failure.status == 0; i++)
        if (gen->writers[i] && !io_writer_write(gen->writers[i], chunk->rows / rows_in_slice(gen),
                                                chunk->arrays[i], &error))
            fail_io(&gen->failure, &error);
}

static void run_task(void *argument, int64_t task)
{
    struct gen *gen = argument;
    if (task == 0) {
        write_chunk(gen);
        return;
    }
    const struct chunk *chunk = &gen->making;
    int64_t end = smaller(task * gen->task_rows, chunk->rows);
    for (int64_t row = (task - 1) * gen->task_rows; row < end; row++) {
        char *rows[ARRAYS];
        for (int i = 0; i < ARRAYS; i++)
            rows[i] = chunk->arrays[i] + row * gen->row_bytes[i];
        generate_row(&gen->recipe, chunk->first + row, rows[ARRAY_A],
                     gen->paths[ARRAY_B] ? rows[ARRAY_B] : NULL, rows[ARRAY_X]);
    }
}

static bool write_arrays(struct gen *gen)
{
    int64_t total = gen->count * gen->recipe.n;
    int64_t row_bytes = gen->row_bytes[ARRAY_A] + 2 * gen->row_bytes[ARRAY_B];
    int64_t slices = divide_up(CHUNK_BYTES, row_bytes * rows_in_slice(gen));
    int64_t chunk_rows = smaller(total, slices * rows_in_slice(gen));
    gen->task_rows = divide_up(TASK_BYTES, row_bytes);
    char *memory = memory_allocate(2 * chunk_rows * row_bytes, gen->paths[ARRAY_A], &gen->failure);
    if (!memory)
        return false;
    char *next = memory;
    for (int i = 0; i < ARRAYS; i++) {
        gen->making.arrays[i] = next;
        gen->writing.arrays[i] = next + chunk_rows * gen->row_bytes[i];
        next += 2 * chunk_rows * gen->row_bytes[i];
    }

    int threads = host_core_count();
    for (int64_t first = 0; first < total && gen->failure.status == 0; first += chunk_rows) {
        progress_set("generating", first, total, "rows");
        gen->making.first = first;
        gen->making.rows = smaller(chunk_rows, total - first);
        parallel_for(threads, 1 + divide_up(gen->making.rows, gen->task_rows), run_task, gen);
        struct chunk written = gen->writing;
        gen->writing = gen->making;
        gen->making = written;
    }
    progress_set("writing", 0, 0, NULL);
    write_chunk(gen);
    free(memory);
    return gen->failure.status == 0;
}

int gen_main(int argc, char **argv)
{
    struct gen gen = {.recipe = {.type = GPUSOLVE_F64, .nrhs = 1}, .count = 1};
    if (!parse(&gen, argc, argv))
        return failure_print(&gen.failure);
    if (gen.help) {
        fputs(help, stdout);
        return finish_stdout(EXIT_SOLVED);
    }
    if (!gen.quiet)
        progress_show();
    bool whole = open_files(&gen) && write_arrays(&gen);
    for (int i = 0; i < ARRAYS; i++) {
        struct io_error error;
        if (whole && gen.writers[i] && !io_writer_commit(gen.writers[i], &error))
            whole = fail_io(&gen.failure, &error);
        io_writer_close(gen.writers[i]);
    }
    progress_hide();
    return failure_print(&gen.failure);
}
