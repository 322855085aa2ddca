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
        "1.5\t\t-2\n3 \t 4.25\n",
        "\ufeff1.5 -2\n\ufeff3 4.25\n",
        "# a\n% b\n1.5 -2 # c\n  # d\n3 4.25 % e\n",
        "# shape: (2, 2)\n+.15D+01 -2.\n3e0 425E-2\n",
        "\uff11\uff0e5\u00a0\u22122\n3 4.25\n",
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
        {"Stiffness, 2 x 2\n\na b\n1.5 -2\n3 4.25\n", TABLE, "f:1: skipped 2 lines"},
        {"load,scale factor\n1.5,-2\n3,4.25\n", TABLE, "skipped 'load,scale factor'"},
        {"Run 7\n1.5,-2\n3,4.25\n", TABLE, "'Run 7'"},
        {"sep=;\nTitel;\n1,5;-2\n3;4,25\n", TABLE, "skipped 2 lines"},
        {"a,b\n-,-\n1.5,-2\n3,4.25\n", TABLE, "skipped 2 lines"},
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
        {"5\n\"\"\n6\n", "f64 2: 5 6", "f:2: skipped an empty cell"},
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
        {"about 1 2\n3 4\n", "f:1: 'about'", NULL},
        {"NA,NA\n3,4\n", "f:1: 'NA' in column 1 is not a number; fill in", NULL},
        {"#DIV/0!,2\n3,4\n", "f:1: '#DIV/0!'", NULL},
        {"1 2\n3 #N/A\n", "f:2: '#N/A'", NULL},
        {",2,3\n4,5,6\n", "f:1: column 1 is empty", NULL},
        {"1,2,3\n4,,6\n", "f:2: column 2 is empty", NULL},
        {"1\t\n\t2\n", "f:2: this line or line 1 has an empty cell", NULL},
        {"5%,1\n6%,2\n", "f:1: '5%'", NULL},
        {"5 %\n6 %\n", "f:1: '%'", NULL},
        {"(5)\n6\n", "f:1: '(5)'", NULL},
        {"[[1, 2],\n [3, 4]]\n", "remove the brackets", NULL},
        {"1,2\n3,4\nTotal,6\n", "f:3: 'Total'", NULL},
        {",0,1\n0,1,2\n5,3,4\n", "f:3: the first column seems to hold row labels", NULL},
        {"1 2 3\n\n4 5\n", "f:3: this row has 2 values, but the rows above have 3", NULL},
        {"# shape 2 2 1\n1\n2\n3\n",
         "f:1: the shape comment promises 4 rows of 1, but the file has 3", NULL},
        {"# shape 1000000 1000000 1000000\n1\n", "f:1: a dense array of size", NULL},
        {"%%Matrix Market matrix coordinate real general\n2 2 1\n1 1 5\n",
         "f:1: this Matrix Market banner is damaged", NULL},
        {"Title\n%%MatrixMarket matrix array real general\n1 1\n5\n",
         "f:2: this Matrix Market banner", NULL},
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
        {"1,234;5\n", "f64 1x2: 1.234 5", NULL},
        {"1.234;5\n", "f64 1x2: 1.234 5", "f:1: took the point in '1.234' as decimal"},
        {"1.234;5\n6,5;7\n", "f:2: the decimal mark is ambiguous: line 1 has '1.234'", NULL},
        {"1.234,5;6\n", "no thousands separators", NULL},
        {"1\t2 000\n3\t4 000\n", "f:1: a space between tabs is ambiguous", NULL},
        {"2\n1,2\n3,4\n", "f:2: '1,2' is ambiguous", NULL},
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

static void the_matrix_settles_its_right_hand_side(void **state)
{
    (void)state;
    static const struct {
        const char *matrix;
        struct example rhs;
    } cases[] = {
        {"1,5;2\n3;4\n", {"1,5\n2,25\n", "f64 2: 1.5 2.25", "decimal comma"}},
        {"1;2\n3;4\n", {"1\n2,25\n", "f64 2: 1 2.25", "decimal comma"}},
        {"1,5;2\n3;4\n", {"1,5;2\n3;4\n", "f64 2x2: 1.5 2 3 4", NULL}},
        {"1,2\n3,4\n", {"1,5\n2,25\n", "f64 2x2: 1 5 2 25", NULL}},
        {"1 2\n3 4\n", {"1,5\n2,25\n", "f64 2x2: 1 5 2 25", "took '1,5' as two columns"}},
        {"1 2\n3 4\n", {"0\n1.5\n2.5\n", "f64 2: 1.5 2.5", "skipped '0'"}},
        {"1 2\n3 4\n", {"0\n1.5\n", "f64 2: 0 1.5", NULL}},
        {"1 2\n3 4\n", {"1,234.5\n-2,345.5\n", "f64 2x2: 1 234.5 -2 345.5", "if it is one number"}},
        {"1,2\n3,4\n", {"1,234.5\n-2,345.5\n", "f64 2x2: 1 234.5 -2 345.5", NULL}},
        {"1,2\n3,4\n", {"1\u202f234,5\n3\u00a0456,5\n", "f64 2x2: 1 234.5 3 456.5", "one number"}},
        {"1 2\n3 4\n", {"1 234 567\n3 456 789\n", "f64 2x3: 1 234 567 3 456 789", "as 3 columns"}},
        {"1 2\n3 4\n", {"1 234.5\n3 45.5\n", "f64 2x2: 1 234.5 3 45.5", NULL}},
        {"1 2\n3 4\n",
         {"1 +2i\n3 -4i\n", "c128 2x2: 1+0j 0+2j 3+0j 0-4j", "took '1 +2i' as 2 columns"}},
        {"1\n", {"x\n1 5\n2 6\n3 7\n", "f64 3x2: 1 5 2 6 3 7", "if it numbers the rows"}},
        {"1\n", {"0,5.5,1\n1,6.5,1\n2,7.5,1\n", "f64 3x3: 0 5.5 1 1 6.5 1 2 7.5 1", "numbers the"}},
        {"1\n", {"\"1\" 5\n\"2\" 6\n\"3\" 7\n", "f64 3x2: 1 5 2 6 3 7", "numbers the rows"}},
        {"1\n", {"1 5\n2 6\n4 7\n", "f64 3x2: 1 5 2 6 4 7", NULL}},
    };
    struct io_error error;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct io_reader *matrix =
            io_reader_open_matrix(put_text("a", cases[i].matrix), NULL, &error);
        assert_non_null(matrix);
        assert_outcome(io_reader_open_rhs(put_text("b", cases[i].rhs.content), matrix, &error),
                       &error, &cases[i].rhs);
        io_reader_close(matrix);
    }
}

static void utf16_in_either_order_with_or_without_a_mark(void **state)
{
    (void)state;
    static const uint16_t units[] = u"\ufeff# \U0001f600\r\n1.5\t\u22122\r\n3\t4.25\r\n";
    for (size_t high = 0; high < 2; high++) {
        unsigned char bytes[sizeof units - 2];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (unsigned char)(units[i / 2] >> (i % 2 == high ? 8 : 0));
        assert_file_outcome(put_bytes("f", bytes, sizeof bytes), TABLE);
        assert_file_outcome(put_bytes("f", bytes + 2, sizeof bytes - 2), TABLE);
        assert_file_outcome(put_bytes("f", bytes, sizeof bytes - 1), "cut short");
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
        IO_TEST(the_matrix_settles_its_right_hand_side),
        IO_TEST(utf16_in_either_order_with_or_without_a_mark),
        IO_TEST(lines_are_read_up_to_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
