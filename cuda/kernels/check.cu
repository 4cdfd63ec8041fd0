/* Tests a condition on every element of an integer tensor. */
#include "cuda/kernels/include/fault.cuh"
#include "cuda/kernels/include/layout.cuh"

extern "C" __global__ void __launch_bounds__(TC_BLOCK) tc_check(const tc_check_arguments a) {
  GRID_LOOP(i, a.shape.count) {
    int64_t value = load<int64_t>(a.operand.data + locate<1>(a.shape, &a.operand, i).of[0], a.operand.dtype);
    if (!holds(a.test, value)) record_failure(a.test, value);
  }
}
