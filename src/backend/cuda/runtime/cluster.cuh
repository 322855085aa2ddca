// Blocks that run at once and reach each other's shared memory. Before Hopper, a cluster is one
// block.
#pragma once

#include <cstdint>

#include "backend/cuda/runtime/scalar.cuh"

// Stores that signal came with CUDA 12.1.
#define CLUSTERS_CAN_TRADE (CUDART_VERSION >= 12010)

DEVICE unsigned shared_address(const void *local)
{
    return unsigned(__cvta_generic_to_shared(local));
}

struct Cluster {
    int size, rank;

    // Says only that this thread has read what it wanted of the others.
    DEVICE void arrive_after_reading() const
    {
#if __CUDA_ARCH__ >= 900
        if (size > 1)
            asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
#endif
    }

    DEVICE void wait() const
    {
#if __CUDA_ARCH__ >= 900
        if (size > 1) {
            asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
            return;
        }
#endif
        __syncthreads();
    }

    DEVICE void sync() const
    {
        __syncwarp();
#if __CUDA_ARCH__ >= 900
        if (size > 1)
            asm volatile("barrier.cluster.arrive.aligned;" ::: "memory");
#endif
        wait();
    }

    // For shared memory alone, so it does not wait for earlier stores to global memory.
    DEVICE void sync_shared() const
    {
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12080
        __syncwarp();
        asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
        arrive_after_reading();
        wait();
#else
        sync();
#endif
    }

    template <class T>
    DEVICE const T *in_block(const T *local, int block) const
    {
#if __CUDA_ARCH__ >= 900
        if (size > 1)
            return static_cast<const T *>(__cluster_map_shared_rank(local, block));
#endif
        return local;
    }
};

// Every block sends one message to all, and waits for all of theirs. The stores themselves signal,
// which takes half the time of a barrier. Rounds alternate between two inboxes: a block can be only
// one round ahead of another.
template <class Message, int MOST_BLOCKS>
struct Exchange {
    Message inboxes[2][MOST_BLOCKS];
    alignas(16) uint64_t barriers[2];

    // By one thread; a cluster's sync must follow.
    DEVICE void open()
    {
#if __CUDA_ARCH__ >= 900
        for (uint64_t &barrier : barriers)
            asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(shared_address(&barrier))
                         : "memory");
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
#endif
    }

    // By the first `threads` of each block. Rounds are numbered in order, modulo 4.
    DEVICE const Message *trade(const Cluster &cluster, const Message &own, int round,
                                unsigned thread, int threads)
    {
#if __CUDA_ARCH__ >= 900 && CLUSTERS_CAN_TRADE
        constexpr int WORDS = sizeof(Message) / 16;
        // Each look waits for a while, so this is far beyond any block's delay.
        constexpr unsigned MOST_LOOKS = 1u << 28;
        const unsigned barrier = shared_address(&barriers[round % 2]);
        const unsigned inbox = shared_address(&inboxes[round % 2][cluster.rank]);
#pragma unroll 1
        for (unsigned i = thread; i < cluster.size * WORDS; i += threads) {
            const uint4 word = reinterpret_cast<const uint4 *>(&own)[i % WORDS];
            asm volatile("{ .reg .b32 to, signal;"
                         "mapa.shared::cluster.u32 to, %0, %2;"
                         "mapa.shared::cluster.u32 signal, %1, %2;"
                         "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [to], "
                         "{%3,%4,%5,%6}, [signal]; }" ::"r"(inbox + 16 * (i % WORDS)),
                         "r"(barrier), "r"(i / WORDS), "r"(word.x), "r"(word.y), "r"(word.z),
                         "r"(word.w)
                         : "memory");
        }
        if (thread == threads - 1)
            asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier),
                         "r"(cluster.size * WORDS * 16)
                         : "memory");
        unsigned has_come = 0;
#pragma unroll 1
        for (unsigned looks = 0; !has_come; looks++) {
            asm volatile("{ .reg .pred done; mbarrier.try_wait.parity.shared::cta.b64 done, [%1], "
                         "%2; selp.u32 %0, 1, 0, done; }"
                         : "=r"(has_come)
                         : "r"(barrier), "r"(round / 2 % 2)
                         : "memory");
            if (looks == MOST_LOOKS)
                __trap();
        }
#endif
        return inboxes[round % 2];
    }
};
