/* Moves elements from or to positions. Settings:

   MOVE   a tc_gpu_move
   DTYPE  that of the elements when they are reduced, and otherwise an integer of their size
   RUNS   whether 128 bits move at a time instead; the shape then counts those */
#include "cuda/kernels/include/fault.cuh"
#include "cuda/kernels/include/layout.cuh"
#include "cuda/kernels/include/scatter.cuh"

using S = either<RUNS, words<TC_VECTOR_BYTES>, stored<DTYPE>>;

/* There is no atomic narrower than a word on every GPU, so the word around the element is swapped, with its other
   bytes as they were. Blocks of GPU memory are whole words. */
template <class E> TC_INLINE void add_within_word(E *target, E x) {
  using sum_t = either<is_same<E, float16> || is_same<E, bfloat16>, float, int32_t>;
  unsigned skip = (uint64_t)target % 4, shift = 8 * skip, mask = (sizeof(E) == 1 ? 0xffU : 0xffffU) << shift;
  unsigned *word = (unsigned *)((char *)target - skip), seen = *word, expected;
  do {
    expected = seen;
    E sum = convert<E>(convert<sum_t>(from_bits<E>(expected >> shift)) + convert<sum_t>(x));
    seen = atomicCAS(word, expected, (expected & ~mask) | (unsigned)to_bits(sum) << shift);
  } while (seen != expected);
}

template <class E> TC_INLINE void add(E *target, E x) {
  if constexpr (is_same<E, boolean>) {
    if (x.bits) *target = x;
  } else if constexpr (sizeof(E) < 4) {
    add_within_word(target, x);
  } else if constexpr (is_same<E, int64_t>) {
    atomicAdd((uint64_t *)target, (uint64_t)x);
  } else {
    atomicAdd(target, x);
  }
}

/* For elements of 4 or 8 bytes. One that would not change is not written. */
template <class E> TC_INLINE void reduce(E *target, E x) {
  using word_t = either<sizeof(E) == 4, unsigned, uint64_t>;
  word_t *word = (word_t *)target, seen = *word, expected;
  do {
    expected = seen;
    word_t wanted = (word_t)to_bits(combine<MOVE>(from_bits<E>(expected), x));
    if (wanted != expected) seen = atomicCAS(word, expected, wanted);
  } while (seen != expected);
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_index(const tc_index_arguments a) {
  if (MOVE != TC_GATHER && has_failed(a.test.guard)) return;
  GRID_LOOP(i, a.shape.count) {
    offsets<3> offset = locate<3>(a.shape, a.operand, i);
    int64_t position = *(const int64_t *)(a.operand[2].data + offset.of[2]);
    bool is_good = holds(a.test, position);
    uint64_t distance = (uint64_t)position + (position < 0 ? a.test.limit : -1);
    S *dense = (S *)(a.operand[0].data + offset.of[0]);
    S *indexed = (S *)(a.operand[1].data + offset.of[1] + distance * a.step);
    if (MOVE == TC_GATHER) {
      if (!is_good) record_failure(a.test, position);
      *dense = is_good ? *indexed : S{};
    } else if (is_good) {
      if constexpr (MOVE == TC_SCATTER_ADD)
        add(indexed, *dense);
      else if constexpr (MOVE > TC_SCATTER_ADD)
        reduce(indexed, *dense);
      else
        *indexed = *dense;
    }
  }
}
