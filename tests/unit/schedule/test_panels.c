#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "backend/cuda/lu/panels.h"
#include "problem/problem.h"

static const struct card cards[] = {
    {90, 132, 227 << 10, 16, false, true, true}, {90, 114, 227 << 10, 8, false, true, true},
    {90, 12, 227 << 10, 1, false, true, true},   {80, 108, 163 << 10, 1, false, true, true},
    {86, 82, 99 << 10, 1, false, false, true},   {75, 40, 64 << 10, 1, false, false, true},
};

static void check_panel(const struct card *card, gpusolve_type type, int64_t rows)
{
    size_t element = type_size(type);
    int held = type_is_single(type) ? TALL_PANEL_ROWS_PER_THREAD : STRIP_ROWS_PER_THREAD;
    struct panel_tiling panel = panels_next(card, type, rows);
    int room = card->shared_bytes - DECLARED_SHARED_BYTES;
    assert_in_range(panel.columns, 1, rows);
    assert_in_range(panel.shared_bytes, 1, room);
    assert_in_range(panel.cluster, 1, card->largest_cluster);
    assert_in_range(panel.clusters * panel.cluster, 1, card->multiprocessors);
    /* Every row has a block, and every block a row. */
    assert_in_range(rows, (int64_t)panel.height * (panel.cluster - 1) + 1,
                    (int64_t)panel.height * panel.cluster);
    assert_int_equal(panel.height % STRIP, 0);
    assert_true(!panel.is_on_chip || panel.height <= held * panel.threads);
    if (panel.columns == rows) {
        assert_in_range((size_t)rows * element, 1, room);
        return;
    }
    assert_int_equal(panel.columns % panel.width, 0);
    struct tiling own = panels_triangle(card, element, panel.columns, rows);
    if (!type_is_complex(type))
        panels_triangle_in_registers(card, panel.columns, &own);
    assert_in_range(own.shared_bytes, 1, room);
    assert_true(own.kind != TILING_REGISTERS ||
                (card->architecture >= 80 && own.threads <= WIDEST_PANEL));
    /* So that the workspace grows as n. */
    assert_in_range(panel.columns, 1, 2048);
}

static void every_panel_fits_its_card(void **state)
{
    (void)state;
    for (size_t i = 0; i < sizeof cards / sizeof *cards; i++) {
        for (gpusolve_type type = GPUSOLVE_F32; type <= GPUSOLVE_C128; type++) {
            for (int64_t rows = 1; rows <= PROBLEM_LARGEST_N; rows += 1 + rows / 20000)
                check_panel(&cards[i], type, rows);
        }
    }
}

static void single_precision_holds_twice_the_rows_on_chip(void **state)
{
    (void)state;
    assert_true(panels_next(&cards[0], GPUSOLVE_F64, 16384).is_on_chip);
    assert_false(panels_next(&cards[0], GPUSOLVE_F64, 16385).is_on_chip);
    assert_true(panels_next(&cards[0], GPUSOLVE_F32, 32768).is_on_chip);
    assert_true(panels_next(&cards[0], GPUSOLVE_C64, 20000).is_on_chip);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_panel_fits_its_card),
        cmocka_unit_test(single_precision_holds_twice_the_rows_on_chip)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
