#include "support.h"

#include <stdlib.h>
#include <string.h>

#include "io/lines.h"

#define TABLE "f64 2x2: 1.5 -2 3 4.25"

static void delimiters_and_spellings_give_one_table(void **state)
{
    (void)state;
    static const char *const contents[] = {
        "1.5 -2\n3 4.25\n",
        "1.5,-2\n3,4.25",
        "1.5\t-2\r\n3\t4.25\r\n\x1a",
        "1.5;-2\r3;4.25\r",
        "1.5|-2\n3|4.25\n",
        "1,5;-2\n3;4,25\n",
        "1,5\t-2\n3\t4,25\n",
        "1,5 -2\n3 4,25\n",
        "\"1,5\",-2\n3,\"4,25\"\n",
        "\"1.5\",\"-2\"\n'3', ' 4.25 '\n",
        "  1.5 ,  -2 ,\n\n,,\n 3,4.25,,\n",
        ",1.5,-2\n,3,4.25\n",
        "1.5\t\t-2\n3 \t\t 4.25\n",
        "1.5 -2\n3 \t 4.25\n",
        "\ufeff1.5 -2\n\ufeff3 4.25\n",
        "# a\n% b\n1.5 -2 # c\n  # d\n3 4.25 % e\n",
        "# shape: (2, 2)\n+.15D+01 -2.\n3e0 425E-2\n",
        "1.5\u00a0\u22122\n3 4.25\n",
        "```\n1.5 -2\n3 4.25\n```\n",
    };
    for (size_t i = 0; i < COUNT(contents); i++)
        assert_examples(&(struct example){contents[i], TABLE, NULL}, 1);
}

static void titles_headers_and_labels_are_skipped_with_notice(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"x1,x2\n1.5,-2\n3,4.25\n", TABLE, "f:1: skipped 'x1,x2'"},
        {"Stiffness, 2 x 2\n\na b\n1.5 -2\n3 4.25\n", TABLE,
         "f:1: skipped 'Stiffness, 2 x 2' and the other lines"},
        {"load,scale factor\n1.5,-2\n3,4.25\n", TABLE, "skipped 'load,scale factor'"},
        {"Run 7\n1.5,-2\n3,4.25\n", TABLE, "'Run 7'"},
        {"sep=;\nTitel;\n1,5;-2\n3;4,25\n", TABLE, "other lines above"},
        {"a,b\n-,-\n1.5,-2\n3,4.25\n", TABLE, "other lines above"},
        {"Gr\xf6\xdf"
         "e\n1.5 -2\n3 4.25\n",
         TABLE, "'Gr\\xf6\\xdfe'"},
        {",0,1\n0,1.5,-2\n1,3,4.25\n", TABLE, "f:2: skipped the first column"},
        {"\t0\t1\n0\t1.5\t-2\n1\t3\t4.25\n", TABLE, "first column"},
        {",a,b\n10,1.5,-2\n7,3,4.25\n", TABLE, "first column"},
        {",0,1\nnode a,1.5,-2\nnode b,3,4.25\n", TABLE, "first column"},
        {"id,a,b\n1,1.5,-2\n2,3,4.25\n", TABLE, "first column"},
        {"\"\",\"V1\",\"V2\"\n\"1\",1.5,-2\n\"2\",3,4.25\n", TABLE, "first column"},
        {"\"V1\" \"V2\"\n\"1\" 1.5 -2\n\"2\" 3 4.25\n", TABLE, "first column"},
        {"Run 7\nr1 1.5 -2\nr2 3 4.25\n", TABLE, "first column"},
        {",0\n0,5\n1,6\n", "f64 2: 5 6", "first column"},
        {"\"x\"\n\"10\" 1.5\n\"20\" 2.5\n", "f64 2: 1.5 2.5", "first column"},
        {"\"10\" \"20\"\n\"a\" 1.5 -2\n\"7\" 3 4.25\n", TABLE, "first column"},
        {"\"3\" 1.5 -2\n\"7\" 3 4.25\n", TABLE, "first column"},
        {";x\n0;1,5\n1;2,5\n", "f64 2: 1.5 2.5", "first column"},
        {"\"x\"\n\"3\" 1,5\n\"7\" 2,5\n", "f64 2: 1.5 2.5", "first column"},
        {",x\nnode 1,5\nnode 2,6\n", "f64 2: 5 6", "first column"},
        {",0\n3,1.5\n5,2.5\n", "f64 2: 1.5 2.5", "first column"},
        {",x\n2026-01-01,1.5\n2026-01-02,2.5\n", "f64 2: 1.5 2.5", "first column"},
        {"     0     1\n4  1.5 -2.00\n9  3.0  4.25\n", TABLE, "first column"},
        {"\"Loads, kN\"\n1.5,-2\n3,4.25\n", TABLE, "skipped"},
        {"Load case 1\n5\n6\n", "f64 2: 5 6", "'Load case 1'"},
        {"RHS\n1 5\n2 6\n", "f64 2x2: 1 5 2 6", "'RHS'"},
    };
    assert_examples(examples, COUNT(examples));
}

static void shapes_and_special_values(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"7", "f64 1: 7", NULL},
        {"1\n2\n3\n", "f64 3: 1 2 3", NULL},
        {"1 2 3\n", "f64 1x3: 1 2 3", NULL},
        {"1,2\n3,4\n", "f64 2x2: 1 2 3 4", NULL},
        {"1,5;\n2;\n", "f64 2: 1.5 2", NULL},
        {"NaN -Inf\ninfinity 1e999\n", "f64 2x2: nan -inf inf inf", NULL},
        {"1 2+3j\n-4i 5\n", "c128 2x2: 1+0j 2+3j 0-4j 5+0j", NULL},
        {" (1+2j)  (3+-4j)\n", "c128 1x2: 1+2j 3-4j", NULL},
        {"(1,2),(3, -4)\n", "c128 1x2: 1+2j 3-4j", NULL},
        {"(1,2) (3,-4)\n", "c128 1x2: 1+2j 3-4j", NULL},
        {"1 + 2i  3 - 4im\n", "c128 1x2: 1+2j 3-4j", NULL},
        {"# shape 2 2 1\n1\n2\n3\n4\n", "f64 2x2x1: 1 2 3 4", NULL},
        {"# shape (2, 1, 2)\n1 2\n\n3 4\n", "f64 2x1x2: 1 2 3 4", NULL},
        {"# shape 1 2 2\n1 2 3 4\n", "f64 1x2x2: 1 2 3 4", NULL},
        {"# shape 0 3\n", "f64 0x3:", NULL},
        {"# shape 3 0\n", "f64 3x0:", NULL},
        {"# shape 2 1 1 2\n1 2\n3 4\n", "f64 2x1x1x2: 1 2 3 4", NULL},
        {"# shape 1 2 2 1\n1 2\n3 4\n", "f64 1x2x2x1: 1 2 3 4", NULL},
    };
    assert_examples(examples, COUNT(examples));
}

static void damage_is_never_taken_for_a_title_or_a_label(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"A =\n\n   1.0e+03 *\n\n  1.5 -2\n  3 4.25\n", "f:3: '1.0e+03 *' scales", NULL},
        {"b =\n1e-4*\n1.5\n3\n", "f:2: '1e-4*'", NULL},
        {"b =\nCommon scale factor is 1000\n1.5\n3\n", "f:2: 'Common scale factor is 1000' sc",
         NULL},
        {"1,2x\n3,4\n", "f:1: '2x' in column 2 is not a number", NULL},
        {"l,2\n3,4\n5,6\n", "f:1: 'l' in column 1", NULL},
        {"1.O\n2\n3\n", "f:1: '1.O' in column 1", NULL},
        {"1-2 3\n4 5 6\n", "f:1: '1-2'", NULL},
        {",x\n0,\n1,\n", "f:2: column 2 is empty", NULL},
        {"1,2\n3,\n", "f:2: column 2 is empty", NULL},
        {"1,,3\n4,5,6\n", "f:1: column 2 is empty", NULL},
        {"1.5\t#NV\n2.5\t#NV\n", "'#NV' in column 2 is not a number; fill in", NULL},
        {"1.5 2\n#WERT! 3\n", "f:2: '#WERT!' in column 1", NULL},
        {"1.5 ####\n2.5 ####\n", "'####' in column 2", NULL},
        {"1.5 % 2 %\n", "'%' in column 2", NULL},
        {"% Matrix Market Coordinate\n3 1 2\n1 1 1.5\n3 1 3.5\n",
         "f:1: this line speaks of Matrix Market, but the banner is missing", NULL},
        {"# from Matrix Market\n1.5 -2\n3 4.25\n", TABLE, NULL},
        {"Title\n# type: diagonal matrix\n1\n", "f:2: Octave's header must come first", NULL},
        {"NA,NA\n3,4\n", "f:1: 'NA' in column 1 is not a number; fill in", NULL},
        {"#DIV/0!,2\n3,4\n", "f:1: '#DIV/0!'", NULL},
        {"1 2\n3 #N/A\n", "f:2: '#N/A'", NULL},
        {",2,3\n4,5,6\n", "f:2: this line or line 1 has an empty cell", NULL},
        {"1,2,3\n4,,6\n", "f:2: column 2 is empty", NULL},
        {"1\t\n\t2\n", "f:2: this line or line 1 has an empty cell", NULL},
        {"5%,1\n6%,2\n", "f:1: '5%'", NULL},
        {"5 %\n6 %\n", "f:1: '%'", NULL},
        {"(5)\n6\n", "f:1: '(5)'", NULL},
        {"[[1, 2],\n [3, 4]]\n", "remove the brackets", NULL},
        {"1,2\n3,4\nTotal,6\n", "f:3: 'Total'", NULL},
        {"1 2 3\n\n4 5\n", "f:3: this row has 2 values, but the rows above have 3", NULL},
        {"# shape 2 2 1\n1\n2\n3\n",
         "f:1: the shape comment promises 4 rows of 1, but the file has 3", NULL},
        {"# shape 1000000 1000000 1000000\n1\n", "f:1: a dense array of size", NULL},
        {"%%Matrix Market matrix coordinate real general\n2 2 1\n1 1 5\n",
         "f:1: this line speaks of Matrix Market", NULL},
        {"Title\n%%MatrixMarket matrix array real general\n1 1\n5\n",
         "f:2: this line speaks of Matrix Market", NULL},
        {"a,b\n", "f:1: 'a' in column 1", NULL},
        {"\n# nothing\n", "f: the file has no numbers", NULL},
        {"", "f: the file is empty", NULL},
    };
    assert_examples(examples, COUNT(examples));
}

static void ambiguous_marks_are_named(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"1,234\t5\n6\t7,890\n", "f:1: '1,234' is ambiguous", NULL},
        {"\"1,234\",5\n", "f:1: '1,234' is ambiguous", NULL},
        {"1,234\t5\n6\t7,8\n", "f64 2x2: 1.234 5 6 7.8", NULL},
        {"4,500;1,250\n",
         "f:1: '4,500' is ambiguous: it is 4.500 with --decimal comma, and 4500 with --decimal "
         "point",
         NULL},
        {"1.234;5\n", "f:1: '1.234' is ambiguous: it is 1.234 with --decimal point", NULL},
        {"1.234 5\n", "f64 1x2: 1.234 5", NULL},
        {"1.234;5\n6,5;7\n", "f:2: the decimal mark is ambiguous: line 1 has '1.234'", NULL},
        {"1.234,5;6\n", "give --decimal comma", NULL},
        {"1\t2 000\n3\t4 000\n", "f:1: '2 000' in column 2", NULL},
        {"2\n1,2\n3,4\n", "f64 3: 2 1.2 3.4", NULL},
        {"1,5\n2\n", "f:2: this row has 1 value, but the rows above have 2; if the commas", NULL},
    };
    assert_examples(examples, COUNT(examples));
}

static void a_matrix_drops_column_numbers_only_where_they_cannot_be_data(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"0,1\n1.5,-2\n3,4.25\n", TABLE, "f:1: skipped '0,1' as a header"},
        {"0,1\n1.5,2\n", "f64 2x2: 0 1 1.5 2", NULL},
        {"0,1\n2,3\n4,5\n", "f64 3x2: 0 1 2 3 4 5", "f:1: took '0,1' as data"},
    };
    struct io_error error;
    for (size_t i = 0; i < COUNT(examples); i++)
        assert_outcome(io_reader_open_matrix(put_text("f", examples[i].content), NULL, &error),
                       &error, &examples[i]);
}

static const struct io_options UNSET = {0}, POINT = {.decimal = IO_DECIMAL_POINT},
                               COMMA = {.decimal = IO_DECIMAL_COMMA},
                               YES = {.labels = IO_LABELS_YES}, NO = {.labels = IO_LABELS_NO};

struct system {
    const struct io_options *options;
    const char *matrix;
    struct example rhs; /* or what comes of the matrix, if it has no content */
};

static void assert_systems(const struct system *systems, size_t count)
{
    struct io_error error;
    for (const struct system *system = systems; system < systems + count; system++) {
        struct io_reader *matrix =
            io_reader_open_matrix(put_text("a", system->matrix), system->options, &error);
        if (!system->rhs.content) {
            assert_outcome(
                matrix, &error,
                &(struct example){system->matrix, system->rhs.outcome, system->rhs.notice});
            continue;
        }
        assert_non_null(matrix);
        assert_outcome(io_reader_open_rhs(put_text("b", system->rhs.content), matrix, &error),
                       &error, &system->rhs);
        io_reader_close(matrix);
    }
}

#define A2 "1,2\n3,4\n"
#define A3 "2,0,0\n0,4,0\n0,0,5\n"
#define BATCH "# shape 3 2 2\n1 0 0 1\n1 0 0 1\n1 0 0 1\n"

static void a_comma_is_settled_by_the_system_or_an_option(void **state)
{
    (void)state;
    static const struct system systems[] = {
        {&UNSET,
         A2,
         {"1,5\n22,25\n",
          "b:1: '1,5' is ambiguous: it is 2 columns with --decimal point, and one number with "
          "--decimal comma",
          NULL}},
        {&POINT, A2, {"1,5\n22,25\n", "f64 2x2: 1 5 22 25", NULL}},
        {&COMMA, A2, {"1,5\n22,25\n", "f64 2: 1.5 22.25", NULL}},
        {&COMMA, A2, {"1\n22,25\n", "f64 2: 1 22.25", NULL}},
        {&COMMA, A2, {NULL, "f64 2x2: 1 2 3 4", NULL}},
        {&UNSET, A2, {"Load, kN\n1,5\n22,25\n", "is ambiguous", NULL}},
        {&UNSET, A2, {"x,y\n8,5\n2,25\n", "f64 2x2: 8 5 2 25", "skipped 'x,y'"}},
        {&UNSET, A2, {"node 1,5\nnode 2,6\n", "'node 1,5' is ambiguous", NULL}},
        {&POINT, A2, {"node 1,5\nnode 2,6\n", "f64 2: 5 6", "first column"}},
        {&COMMA, A2, {"node 1,5\nnode 2,6\n", "f64 2: 1.5 2.6", "first column"}},
        {&UNSET, A2, {"1,5\n", "f64 1x2: 1 5", NULL}},
        {&UNSET, A2, {"1,5\n2,-5\n", "f64 2x2: 1 5 2 -5", NULL}},
        {&COMMA, BATCH, {"1,5\n2,6\n3,7\n", "f64 3x2: 1 5 2 6 3 7", NULL}},
        {&UNSET, "1,5;2\n3;4\n", {"1,5\n2,25\n", "f64 2: 1.5 2.25", "decimal comma, to match A"}},
        {&UNSET, "1;2\n3;4\n", {"1\n2,25\n", "f64 2: 1 2.25", "decimal comma"}},
        {&UNSET, "1,5;2\n3;4\n", {"1,5;2\n3;4\n", "f64 2x2: 1.5 2 3 4", NULL}},
        {&UNSET, "1,5;2\n3;4\n", {"1.500\n2\n", "b:1: '1.500' is ambiguous", NULL}},
        {&UNSET, A2, {"1,234.5\n-2,345.5\n", "one number if you write it without", NULL}},
        {&POINT, A2, {"1,234.5\n-2,345.5\n", "f64 2x2: 1 234.5 -2 345.5", NULL}},
        {&UNSET, A2, {"1 234,5\n3 456,5\n", "'1 234,5' is ambiguous", NULL}},
        {&UNSET, A2, {"1\u00a0234,5\n3\u00a0456,5\n", "no thousands separators", NULL}},
        {&UNSET, A2, {"1 +2i\n3 -4i\n", "'1 +2i' is ambiguous", NULL}},
        {&UNSET, A2, {"1 234.5\n3 45.5\n", "f64 2x2: 1 234.5 3 45.5", NULL}},
    };
    assert_systems(systems, COUNT(systems));
}

static void thousands_are_read_only_on_request(void **state)
{
    (void)state;
    static const struct system systems[] = {
        {&COMMA, "4,500;1,250\n1;30,750\n", {NULL, "f64 2x2: 4.5 1.25 1 30.75", NULL}},
        {&POINT, "4,500;1,250\n1;-30,751\n", {NULL, "f64 2x2: 4500 1250 1 -30751", "thousands"}},
        {&POINT,
         "\"1,234,567.5\",\"1,001\"\n1.125,2j\n",
         {NULL, "c128 2x2: 1234567.5+0j 1001+0j 1.125+0j 0+2j", "thousands"}},
        {&COMMA, "1.234,5;1.001\n1,125;2\n", {NULL, "f64 2x2: 1234.5 1001 1.125 2", "thousands"}},
        {&COMMA, "1.234 0.5\n1 2\n", {NULL, "use one mark", NULL}},
        {&COMMA, "1.25 0.5\n1 2\n", {NULL, "f64 2x2: 1.25 0.5 1 2", NULL}},
        {&COMMA, "1.234,1.500\n1,2\n", {NULL, "f64 2x2: 1.234 1.5 1 2", NULL}},
        {&COMMA, "1.5;2,5\n1;2\n", {NULL, "use one mark", NULL}},
        {&COMMA, "1.23,5;2\n1;2\n", {NULL, "'1.23,5' in column 1 is not a number", NULL}},
    };
    assert_systems(systems, COUNT(systems));
}

static void labels_are_settled_by_the_file_or_an_option(void **state)
{
    (void)state;
    static const struct system systems[] = {
        {&UNSET,
         A3,
         {"1 5\n2 6\n3 7\n",
          "b:1: the first column is ambiguous: it is row labels with --labels yes, and numbers "
          "with --labels no",
          NULL}},
        {&YES, A3, {"1 5\n2 6\n3 7j\n", "c128 3: 5+0j 6+0j 0+7j", "first column as row labels"}},
        {&NO, A3, {"1 5\n2 6\n3 7\n", "f64 3x2: 1 5 2 6 3 7", NULL}},
        {&YES, A3, {"5\n6\n7\n", "f64 3: 5 6 7", NULL}},
        {&UNSET, A3, {"1 5\n2 6\n4 7\n", "f64 3x2: 1 5 2 6 4 7", NULL}},
        {&UNSET, A3, {"1.0 5\n2.0 6\n3.0 7\n", "f64 3x2: 1 5 2 6 3 7", NULL}},
        {&UNSET, A3, {"x\n10 1.5\n20 2.5\n30 3.5\n", "--labels", NULL}},
        {&UNSET, A3, {"node,x\n7,1.5\n3,2.5\n9,3.5\n", "--labels", NULL}},
        {&UNSET, A3, {"x\n10,1.5\n20,2.5\n30,3.5\n", "--labels yes", NULL}},
        {&YES, A3, {"x\n10,1.5\n20,2.5\n30,3.5\n", "f64 3: 1.5 2.5 3.5", "first column"}},
        {&UNSET, A2, {",,x\n0,1,1.5\n0,2,2.5\n", "b:1: this header marks several columns", NULL}},
        {&YES, A2, {",,x\na,1,1.5\na,2,2.5\n", "b:1: this header marks several columns", NULL}},
        {&UNSET, A2, {",Unnamed: 0,x\n0,0,1.5\n1,1,2.5\n", "marks several columns", NULL}},
        {&NO, A2, {",,x\n0,1,1.5\n0,2,2.5\n", "f64 2x3: 0 1 1.5 0 2 2.5", "skipped ',,x'"}},
        {&UNSET, A2, {",,x\n,,1.5\n,,2.5\n", "f64 2: 1.5 2.5", "skipped ',,x'"}},
        {&YES, A3, {",0.5\n7,1.5\n3,2.5\n9,3.5\n", "f64 3: 1.5 2.5 3.5", "first column"}},
        {&NO, A3, {",x\n7,1.5\n3,2.5\n9,3.5\n", "f64 3x2: 7 1.5 3 2.5 9 3.5", "skipped ',x'"}},
        {&UNSET, BATCH, {"1 5\n2 6\n3 7\n", "f64 3x2: 1 5 2 6 3 7", NULL}},
        {&UNSET, A2, {"0\n1.5\n2.5\n", "f64 2: 1.5 2.5", "skipped '0'"}},
        {&UNSET, A2, {"0\n1.5\n", "f64 2: 0 1.5", NULL}},
        {&YES, "1 5 1\n2 6 1\n3 7 2\n", {NULL, "f64 3x3: 1 5 1 2 6 1 3 7 2", NULL}},
        {&UNSET, "1 5 1 0\n2 6 1 0\n3 7 2 1\n", {NULL, "--labels yes", NULL}},
        {&UNSET, "node a b\n4 1.5 -2\n9 3 4.25\n", {NULL, TABLE, "first column"}},
        {&NO, ",a,b\n4,1.5,-2\n9,3,4.25\n", {NULL, TABLE, "first column"}},
    };
    assert_systems(systems, COUNT(systems));
}

/* What pandas writes for NaN, with index=False. */
static void column_numbers_never_stand_in_for_a_missing_row(void **state)
{
    (void)state;
    static const struct system systems[] = {
        {&UNSET, A3, {"0\n1.5\n\"\"\n3.5\n", "b:3: this row is empty; if '0' numbers", NULL}},
        {&UNSET, A3, {"0,1\n1.5,1.0\n3.5,2.0\n,\n", "b:4: this row is empty", NULL}},
        {&UNSET, "0\t1\n\t\n1.5\t2.0\n", {NULL, "a:2: this row is empty", NULL}},
        {&UNSET, A3, {"0\n1.5\n\n# a, b\n3.5\n", "f64 3: 0 1.5 3.5", NULL}},
        {&UNSET, A3, {"1\n1.5\n\"\"\n3.5\n", "f64 3: 1 1.5 3.5", NULL}},
    };
    assert_systems(systems, COUNT(systems));
}

static void reading_ends_where_the_system_does(void **state)
{
    (void)state;
    static const struct system systems[] = {
        {&UNSET, "0 0\n0 0\n0 0\n0 0\nnever read\n", {NULL, "a:4: A must be square", NULL}},
        {&UNSET, "# shape 1 1 1\n0\n0\nnever read\n", {NULL, "a:3: the table has more than", NULL}},
        {&UNSET, A2, {"0\n0\n0\n0\nnever read\n", "b:4: B has too many rows", NULL}},
    };
    assert_systems(systems, COUNT(systems));
}

/* The comment is long enough for reads to divide some of its surrogate pairs. */
static void the_byte_order_mark_alone_gives_the_encoding(void **state)
{
    (void)state;
    static const char *const encodings[] = {"UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"};
    static char text[1 << 18], bytes[sizeof text * 2];
    char *end = stpcpy(text, "\ufeff#");
    for (int i = 0; i < 40000; i++)
        end = stpcpy(end, "\U0001f600x");
    end = stpcpy(end, "\r\n1.5\t\u22122\r\n3\t4.25\r\n");
    for (size_t i = 0; i < COUNT(encodings); i++) {
        char *from = text, *to = bytes;
        size_t left = (size_t)(end - text), room = sizeof bytes, mark = i < 2 ? 2 : 4;
        iconv_t converter = iconv_open(encodings[i], "UTF-8");
        assert_int_equal(iconv(converter, &from, &left, &to, &room), 0);
        iconv_close(converter);
        size_t size = (size_t)(to - bytes);
        assert_file_outcome(put_bytes("f", bytes, size), TABLE);
        assert_file_outcome(put_bytes("f", bytes, size - 1), "cut short");
        assert_file_outcome(put_bytes("f", bytes + mark, size - mark), "f:1: a NUL byte");
    }
    assert_file_outcome(put_bytes("f", "1 2\n3 \0004\n", 9), "f:2: a NUL byte");
}

static void lines_are_read_up_to_the_limit(void **state)
{
    (void)state;
    char *text = malloc(LINES_MAX_LENGTH + 1);
    assert_non_null(text);
    memset(text, ' ', LINES_MAX_LENGTH + 1);
    text[0] = '1';
    text[LINES_MAX_LENGTH - 1] = '2';
    assert_file_outcome(put_bytes("f", text, LINES_MAX_LENGTH), "f64 1x2: 1 2");
    assert_file_outcome(put_bytes("f", text, LINES_MAX_LENGTH + 1), "f:1: the line is longer");

    /* A CRLF is one line end also where two reads divide it. */
    const size_t lines = 100000;
    char *end = text;
    for (size_t i = 0; i < lines; i++)
        end = stpcpy(end, "1\r\n");
    *end = 'x';
    assert_file_outcome(put_bytes("f", text, 3 * lines + 1), "f:100001: 'x'");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IO_TEST(delimiters_and_spellings_give_one_table),
        IO_TEST(titles_headers_and_labels_are_skipped_with_notice),
        IO_TEST(shapes_and_special_values),
        IO_TEST(damage_is_never_taken_for_a_title_or_a_label),
        IO_TEST(ambiguous_marks_are_named),
        IO_TEST(a_matrix_drops_column_numbers_only_where_they_cannot_be_data),
        IO_TEST(a_comma_is_settled_by_the_system_or_an_option),
        IO_TEST(thousands_are_read_only_on_request),
        IO_TEST(labels_are_settled_by_the_file_or_an_option),
        IO_TEST(column_numbers_never_stand_in_for_a_missing_row),
        IO_TEST(reading_ends_where_the_system_does),
        IO_TEST(the_byte_order_mark_alone_gives_the_encoding),
        IO_TEST(lines_are_read_up_to_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
