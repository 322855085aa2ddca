#include "comm/reduction.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum family { REAL, COMPLEX, SIGNED, UNSIGNED, REAL_INDEX, INTEGER_INDEX, OTHER };

static enum family family_of(MPI_Datatype type)
{
    const struct {
        MPI_Datatype type;
        enum family family;
    } types[] = {{MPI_DOUBLE, REAL},
                 {MPI_FLOAT, REAL},
                 {MPI_C_DOUBLE_COMPLEX, COMPLEX},
                 {MPI_C_FLOAT_COMPLEX, COMPLEX},
                 {MPI_INT, SIGNED},
                 {MPI_LONG, SIGNED},
                 {MPI_LONG_LONG, SIGNED},
                 {MPI_SIGNED_CHAR, SIGNED},
                 {MPI_INT8_T, SIGNED},
                 {MPI_INT32_T, SIGNED},
                 {MPI_INT64_T, SIGNED},
                 {MPI_UNSIGNED, UNSIGNED},
                 {MPI_UNSIGNED_LONG, UNSIGNED},
                 {MPI_UNSIGNED_LONG_LONG, UNSIGNED},
                 {MPI_UNSIGNED_CHAR, UNSIGNED},
                 {MPI_BYTE, UNSIGNED},
                 {MPI_UINT8_T, UNSIGNED},
                 {MPI_UINT32_T, UNSIGNED},
                 {MPI_UINT64_T, UNSIGNED},
                 {MPI_DOUBLE_INT, REAL_INDEX},
                 {MPI_FLOAT_INT, REAL_INDEX},
                 {MPI_2INT, INTEGER_INDEX}};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (types[i].type == type)
            return types[i].family;
    }
    return OTHER;
}

static enum merge merge_of(MPI_Op op)
{
    const struct {
        MPI_Op op;
        enum merge merge;
    } ops[] = {{MPI_SUM, MERGE_SUM},  {MPI_PROD, MERGE_PRODUCT}, {MPI_MAX, MERGE_MAX},
               {MPI_MIN, MERGE_MIN},  {MPI_MAXLOC, MERGE_MAX},   {MPI_MINLOC, MERGE_MIN},
               {MPI_BAND, MERGE_AND}, {MPI_BOR, MERGE_OR},       {MPI_BXOR, MERGE_XOR}};
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        if (ops[i].op == op)
            return ops[i].merge;
    }
    return MERGE_NONE;
}

struct reduction reduction_of(MPI_Datatype type, MPI_Op op, int64_t extent)
{
    enum merge merge = merge_of(op);
    switch (family_of(type)) {
    case REAL:
        return (struct reduction){extent == 4 ? NUMBER_F32 : NUMBER_F64, merge};
    case COMPLEX:
        return (struct reduction){extent == 8 ? NUMBER_F32 : NUMBER_F64,
                                  merge == MERGE_SUM ? merge : MERGE_NONE};
    case SIGNED:
        return (struct reduction){extent == 1   ? NUMBER_I8
                                  : extent == 4 ? NUMBER_I32
                                                : NUMBER_I64,
                                  merge};
    case UNSIGNED:
        return (struct reduction){extent == 1   ? NUMBER_U8
                                  : extent == 4 ? NUMBER_U32
                                                : NUMBER_U64,
                                  merge};
    case REAL_INDEX:
        return (struct reduction){extent == 8 ? NUMBER_F32_INDEX : NUMBER_F64_INDEX, merge};
    case INTEGER_INDEX:
        return (struct reduction){NUMBER_I32_INDEX, merge};
    default:
        return (struct reduction){0};
    }
}
