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

static void check_panel(const struct card *card, size_t element, int64_t rows)
{
    struct panel_tiling panel = panels_next(card, element, rows);
    int room = card->shared_bytes - DECLARED_SHARED_BYTES;
    assert_in_range(panel.columns, 1, rows);
    assert_in_range(panel.shared_bytes, 1, room);
    assert_in_range(panel.cluster, 1, card->largest_cluster);
    assert_in_range(panel.clusters * panel.cluster, 1, card->multiprocessors);
    /* Every row has a block, and every block a row. */
    assert_in_range(rows, (int64_t)panel.height * (panel.cluster - 1) + 1,
                    (int64_t)panel.height * panel.cluster);
    assert_int_equal(panel.height % STRIP, 0);
    assert_true(!panel.is_on_chip || panel.height <= STRIP_ROWS_PER_THREAD * panel.threads);
    if (panel.columns == rows) {
        assert_in_range((size_t)rows * element, 1, room);
        return;
    }
    assert_int_equal(panel.columns % panel.width, 0);
    struct tiling own = panels_triangle(card, element, panel.columns, rows);
    if (element == sizeof(double))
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
        for (size_t element = 4; element <= 16; element *= 2) {
            for (int64_t rows = 1; rows <= PROBLEM_LARGEST_N; rows += 1 + rows / 20000)
                check_panel(&cards[i], element, rows);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_panel_fits_its_card)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
