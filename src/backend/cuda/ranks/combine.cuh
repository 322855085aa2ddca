// Copies and reductions that so many threads share. Sources may be in any kind of memory.
#pragma once

#include "backend/cuda/runtime/view.cuh"
#include "backend/direct.h"

struct Crew {
    size_t member, size;
};

template <class Value>
struct Indexed {
    Value value;
    int32_t index;
};

template <class T>
DEVICE T merged(int merge, T a, T b)
{
    if (merge == MERGE_MAX)
        return a > b ? a : b;
    if (merge == MERGE_MIN)
        return a < b ? a : b;
    if constexpr (std::is_integral_v<T>) {
        const std::make_unsigned_t<T> x = a, y = b;
        return T(merge == MERGE_SUM       ? x + y
                 : merge == MERGE_PRODUCT ? x * y
                 : merge == MERGE_AND     ? x & y
                 : merge == MERGE_OR      ? x | y
                                          : x ^ y);
    } else {
        return merge == MERGE_SUM ? a + b : a * b;
    }
}

template <class Value>
DEVICE Indexed<Value> merged(int merge, Indexed<Value> a, Indexed<Value> b)
{
    const bool is_better = merge == MERGE_MAX ? a.value > b.value : a.value < b.value;
    const bool keeps = is_better || (a.value == b.value && a.index < b.index);
    return {keeps ? a.value : b.value, keeps ? a.index : b.index};
}

// Elements `first` to `end`, so many at a time.
template <class T, int COUNT, class Source>
DEVICE void reduce_run(Crew crew, int merge, char *to, Source source, int sources, size_t first,
                       size_t end)
{
    struct alignas(COUNT > 1 ? PACK_BYTES : alignof(T)) Pack {
        T items[COUNT];
    };
#pragma unroll 1
    for (size_t i = first / COUNT + crew.member; i < end / COUNT; i += crew.size) {
        Pack total = reinterpret_cast<const Pack *>(source(0))[i];
#pragma unroll 1
        for (int k = 1; k < sources; k++) {
            const Pack term = reinterpret_cast<const Pack *>(source(k))[i];
#pragma unroll
            for (int item = 0; item < COUNT; item++)
                total.items[item] = merged(merge, total.items[item], term.items[item]);
        }
        reinterpret_cast<Pack *>(to)[i] = total;
    }
}

// The sources are aligned for packs.
template <bool IN_PACKS, class Source>
DEVICE void reduce_bytes(Crew crew, reduction how, char *to, Source source, int sources,
                         size_t bytes)
{
    auto reduce_as = [&](auto number) {
        using T = decltype(number);
        constexpr int COUNT = PACK_BYTES / sizeof(T);
        size_t packed = 0;
        if constexpr (IN_PACKS && COUNT > 1) {
            packed = uintptr_t(to) % PACK_BYTES == 0 ? bytes / PACK_BYTES * COUNT : 0;
            reduce_run<T, COUNT>(crew, how.merge, to, source, sources, 0, packed);
        }
        reduce_run<T, 1>(crew, how.merge, to, source, sources, packed, bytes / sizeof(T));
    };
    switch (how.number) {
    case NUMBER_I8:
        return reduce_as(int8_t{});
    case NUMBER_U8:
        return reduce_as(uint8_t{});
    case NUMBER_I32:
        return reduce_as(int32_t{});
    case NUMBER_U32:
        return reduce_as(uint32_t{});
    case NUMBER_I64:
        return reduce_as(int64_t{});
    case NUMBER_U64:
        return reduce_as(uint64_t{});
    case NUMBER_F32:
        return reduce_as(float{});
    case NUMBER_F64:
        return reduce_as(double{});
    case NUMBER_I32_INDEX:
        return reduce_as(Indexed<int32_t>{});
    case NUMBER_F32_INDEX:
        return reduce_as(Indexed<float>{});
    default:
        return reduce_as(Indexed<double>{});
    }
}

// Returns the bytes that whole words cover. Several loads are under way at once.
template <class Word>
DEVICE size_t copy_in_words(Crew crew, char *to, const char *from, size_t bytes)
{
    constexpr int RUN = 4;
    const size_t words = bytes / sizeof(Word);
#pragma unroll 1
    for (size_t first = crew.member; first < words; first += RUN * crew.size) {
        Word held[RUN] = {};
#pragma unroll
        for (int k = 0; k < RUN; k++) {
            if (first + k * crew.size < words)
                held[k] = reinterpret_cast<const Word *>(from)[first + k * crew.size];
        }
#pragma unroll
        for (int k = 0; k < RUN; k++) {
            if (first + k * crew.size < words)
                reinterpret_cast<Word *>(to)[first + k * crew.size] = held[k];
        }
    }
    return words * sizeof(Word);
}

DEVICE void copy_bytes(Crew crew, char *to, const char *from, size_t bytes)
{
    const uintptr_t bits = uintptr_t(to) | uintptr_t(from);
    const size_t done = bits % sizeof(uint4) == 0 ? copy_in_words<uint4>(crew, to, from, bytes)
                        : bits % sizeof(uint32_t) == 0
                            ? copy_in_words<uint32_t>(crew, to, from, bytes)
                            : 0;
    copy_in_words<char>(crew, to + done, from + done, bytes - done);
}

DEVICE void set_every_bit(Crew crew, char *to, size_t bytes)
{
#pragma unroll 1
    for (size_t i = crew.member; i < bytes; i += crew.size)
        to[i] = char(0xff);
}
