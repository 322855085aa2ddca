#include "backend/cuda/lu/panels.h"

#include "common/integer.h"

int panels_most_triangle(const struct card *card, size_t element)
{
    int size = WIDEST_PANEL;
    while (tiling_tile_bytes(element, size, NARROWEST_SHARED_TILE) > card_shared_room(card))
        size /= 2;
    return size;
}

struct tiling panels_triangle(const struct card *card, size_t element, int size, int64_t columns)
{
    /* Narrow tiles are sooner done, while there is a multiprocessor for each. */
    bool is_crowded = tiling_tiles(columns, NARROWEST_SHARED_TILE) > card->multiprocessors;
    int width =
        is_crowded && tiling_tile_bytes(element, size, WIDEST_TILE) <= card_shared_room(card)
            ? WIDEST_TILE
            : NARROWEST_SHARED_TILE;
    int64_t bytes = tiling_tile_bytes(element, size, width);
    int threads = is_crowded && 2 * bytes <= card_shared_room(card) ? TILED_MAX_THREADS / 2
                                                                    : TILED_MAX_THREADS;
    return (struct tiling){TILING_SHARED, threads, (int)bytes, width};
}

void panels_triangle_in_registers(const struct card *card, int size, struct tiling *tiling)
{
    /* A square of L for each warp but the first, two of its diagonal, and two of the answer. */
    int bytes = (size / WIDEST_TILE + 3) * tiling_square_ld(WIDEST_TILE) * WIDEST_TILE *
                (int)sizeof(double);
    if (card->architecture >= 80 && size % WIDEST_TILE == 0 && bytes <= card_shared_room(card))
        *tiling = (struct tiling){TILING_REGISTERS, size, bytes, WIDEST_TILE};
}

bool panels_want_rows(bool is_row_major, int64_t n, int64_t nrhs)
{
    return (is_row_major || n >= ROW_MAJOR_MIN_N) && nrhs <= FEW_RHS;
}

static int panel_columns(const struct card *card, gpusolve_type type, int64_t rows)
{
    size_t element = type_size(type);
    if (card->is_short_of_memory)
        return (int)smaller(rows, smaller(LEAN_PANEL, panels_most_triangle(card, element)));
    /* A column of the last panel is put in order in shared memory. */
    if (rows <= LAST_PANEL_ROWS && rows * (int64_t)element <= card_shared_room(card))
        return (int)rows;
    int columns = rows >= WIDE_PANEL_ROWS ? WIDEST_PANEL : NARROW_PANEL;
    return (int)smaller(columns, panels_most_triangle(card, element));
}

/* Each further cluster takes earlier tiles' updates off the chain from tile to tile, and takes
 * multiprocessors from the trailing update. */
static int64_t most_clusters(const struct panel_tiling *panel, int64_t rows, bool is_split)
{
    if (panel->columns == rows || panel->cluster == 1)
        return INT32_MAX;
    if (is_split)
        return SPLIT_PANEL_CLUSTERS;
    if (rows >= CHAIN_BOUND_ROWS)
        return 1;
    return rows < CHAIN_ALONE_ROWS ? 3 : 2;
}

struct panel_tiling panels_next(const struct card *card, gpusolve_type type, int64_t rows)
{
    return panels_of(card, type, rows, panel_columns(card, type, rows));
}

struct panel_tiling panels_of(const struct card *card, gpusolve_type type, int64_t rows,
                              int columns)
{
    size_t element = type_size(type);
    int held = type_is_single(type) ? TALL_PANEL_ROWS_PER_THREAD : STRIP_ROWS_PER_THREAD;
    struct panel_tiling panel = {.columns = columns, .cluster = 1};
    while (panel.cluster < card->largest_cluster &&
           rows > (int64_t)panel.cluster * PANEL_ROWS_PER_BLOCK)
        panel.cluster *= 2;
    panel.height = (int)tiling_padded(divide_up(rows, panel.cluster));
    panel.threads = panel.height <= PANEL_FEWEST_THREADS ? PANEL_FEWEST_THREADS : TILED_MAX_THREADS;

    int64_t bytes = 0;
    for (panel.width = WIDEST_TILE; panel.width >= NARROWEST_SHARED_TILE; panel.width /= 2) {
        bytes = tiling_tile_bytes(element, panel.height, panel.width) +
                panel.height * (int64_t)sizeof(int32_t);
        panel.is_on_chip = panel.height <= held * panel.threads &&
                           bytes + panel_scratch_bytes(element) <= card_shared_room(card);
        if (panel.is_on_chip)
            break;
    }
    if (!panel.is_on_chip) {
        bool fits_widest =
            tiling_tile_bytes(element, 0, WIDEST_TILE) + panel_scratch_bytes(element) <=
            card_shared_room(card);
        panel.width = fits_widest ? WIDEST_TILE : NARROWEST_SHARED_TILE;
        bytes = tiling_tile_bytes(element, 0, panel.width);
    }
    panel.shared_bytes = (int)bytes + panel_scratch_bytes(element);

    int64_t clusters =
        most_clusters(&panel, rows, type_is_single(type) && card_splits_singles(card));
    panel.clusters = (int)smaller(smaller(clusters, tiling_tiles(panel.columns, panel.width)),
                                  larger(card->multiprocessors / panel.cluster, 1));
    return panel;
}
