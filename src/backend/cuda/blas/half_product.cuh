// A warp's product in half precision, summed in single: 16 lines of one operand, which it holds,
// with 128 of another in shared memory, 16 deep. On Hopper four warps do it together, and it runs
// beside them.
#pragma once

#include "backend/cuda/runtime/scalar.cuh"

// Word 4 g + t of at[h] has depths 8 h + 2 t and the next, of line g.
struct EightLines {
    uint32_t at[2][WARP];
};

// Lane 4 g + t has the sums of its own lines g and g + 8 with the other's 8 i + 2 t and the next.
struct HalfProduct {
    static constexpr int EIGHTS = 16;
    float at[EIGHTS][4];

    // Shared memory that was filled for it needs this, and then a barrier.
    static DEVICE void publish_operands()
    {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
    }

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    template <bool IS_FIRST>
    DEVICE void add(uint4 own, const EightLines *other)
    {
        // In units of 16 bytes: where it is, and the steps along the depth and to the next lines.
        const uint64_t description = (unsigned(__cvta_generic_to_shared(other)) & 0x3ffff) >> 4 |
                                     uint64_t(sizeof other->at[0] >> 4) << 16 |
                                     uint64_t(sizeof *other >> 4) << 32;
        if (IS_FIRST)
            asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#define FOUR(i) "+f"(at[i][0]), "+f"(at[i][1]), "+f"(at[i][2]), "+f"(at[i][3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 1), FOUR(i + 2), FOUR(i + 3)
        asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {"
                     "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"
                     "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,"
                     "%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,"
                     "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63},"
                     "{%64,%65,%66,%67}, %68, %69, 1, 1, 0;"
                     : SIXTEEN(0), SIXTEEN(4), SIXTEEN(8), SIXTEEN(12)
                     : "r"(own.x), "r"(own.y), "r"(own.z), "r"(own.w), "l"(description),
                       "n"(int(!IS_FIRST)));
    }

    DEVICE void close()
    {
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    }

    DEVICE void await()
    {
        asm volatile("wgmma.wait_group.sync.aligned 0;"
                     : SIXTEEN(0), SIXTEEN(4), SIXTEEN(8), SIXTEEN(12)::"memory");
#undef SIXTEEN
#undef FOUR
    }
#else
    template <bool IS_FIRST>
    DEVICE void add([[maybe_unused]] uint4 own, [[maybe_unused]] const EightLines *other)
    {
#if __CUDA_ARCH__ >= 800
#pragma unroll
        for (int i = 0; i < EIGHTS; i++) {
#pragma unroll
            for (float &sum : at[i])
                sum = IS_FIRST ? 0 : sum;
            asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "
                "{%8,%9}, {%0,%1,%2,%3};"
                : "+f"(at[i][0]), "+f"(at[i][1]), "+f"(at[i][2]), "+f"(at[i][3])
                : "r"(own.x), "r"(own.y), "r"(own.z), "r"(own.w),
                  "r"(other[i].at[0][threadIdx.x % WARP]), "r"(other[i].at[1][threadIdx.x % WARP]));
        }
#endif
    }

    DEVICE void close()
    {
    }

    DEVICE void await()
    {
    }
#endif
};
