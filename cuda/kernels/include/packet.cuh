/* Floats of any dtype, as the kernels that compute in float32 or float64 move them and take their exponentials. */
#pragma once

#include "cuda/kernels/include/element.cuh"

/* Rounds two floats into one register, the first in its low half, from sm_80 on. That is what portable/convert.h gives,
   but for the bits of a NaN. */
template <int Dtype> TC_INLINE uint32_t pack_pair(float first, float second) {
  uint32_t both;
  if constexpr (Dtype == TC_FLOAT16)
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(second), "f"(first));
  else
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(second), "f"(first));
  return both;
}

/* Neighbouring floats that move in accesses of up to 128 bits: two of them where float32 goes with 8 halves. */
template <int Dtype, int Width> struct packet {
  static constexpr int size = sizeof(stored<Dtype>), part = Width * size > TC_VECTOR_BYTES ? Width / 2 : Width;
  using value = either<Dtype == TC_FLOAT64, double, float>;
  run<Dtype, part> parts[Width / part];

  __device__ value operator[](int k) const { return convert<value>(parts[k / part].at[k % part]); }

  /* Packet i of an array, or zeros unless it `exists`. */
  TC_INLINE packet load(const char *data, uint64_t i, bool exists = true) {
    packet p = {};
#pragma unroll
    for (int j = 0; j < Width / part; j++)
      if (exists) p.parts[j] = load_run<Dtype, part>(data + (i * Width + j * part) * size);
    return p;
  }

  TC_INLINE void store(char *data, uint64_t i, const value (&x)[Width]) {
#if __CUDA_ARCH__ >= 800
    if constexpr (size == 2 && Width > 1) {
      uint32_t pairs[Width / 2];
#pragma unroll
      for (int j = 0; j < Width; j += 2) pairs[j / 2] = pack_pair<Dtype>(x[j], x[j + 1]);
      words<sizeof pairs> whole;
      memcpy(&whole, pairs, sizeof pairs);
      ((words<sizeof pairs> *)data)[i] = whole;
      return;
    }
#endif
#pragma unroll
    for (int j = 0; j < Width / part; j++)
      store_run<Dtype>(data + (i * Width + j * part) * size, reinterpret_cast<const value(&)[part]>(x[j * part]));
  }
};

constexpr float log2_e = 1.44269504F;

/* One instruction, where exp2f takes four to keep subnormal results. */
TC_INLINE float power_of_two(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

/* exp in two instructions, where the precise one takes about ten. Its relative error is near 1e-7 * (1 + |x|), which is
   lost in a softmax's sum, whose largest term has an x of 0, and in rounding to a half. */
TC_INLINE float quick_exp(float x) { return power_of_two(x * log2_e); }
TC_INLINE double quick_exp(double x) { return exp(x); }

/* For a result that is stored in that dtype. */
template <int Dtype, class T> TC_INLINE T exp_for(T x) { return sizeof(stored<Dtype>) == 2 ? quick_exp(x) : exp(x); }
