/* The stand-in for cuFFT: plans in the basic layout, and the sums that define a transform, in double precision. What
   cuFFT's documentation leaves undefined is a fault here, and what it may overwrite comes back as NaN. */
#include "standin.h"

#include <complex.h>
#include <cufftXt.h>
#include <math.h>
#include <stdlib.h>

enum { MAX_RANK = 3, MAX_PLANS = 1 << 16 };

typedef struct {
  cufftHandle number;
  int rank;
  CUcontext context;
  bool is_alive, is_made, allocates, of_real, to_real, is_double;
  long long shape[MAX_RANK], batch;
  size_t work_bytes;
  void *work;
  CUstream stream;
} fft_plan;

/* A number is never used twice, so a stale one is always recognised. */
static fft_plan plans[MAX_PLANS];
static int plan_count;

#define CHECK(condition, status)                                                                                       \
  if (!(condition)) return si_report(CUDA_ERROR_INVALID_VALUE, "needs %s", #condition), (status)

#define INJECT()                                                                                                       \
  int injected = si_injected(__func__);                                                                                \
  if (injected) return (cufftResult)injected

/* A plan works only while the context that it was made in is current. */
#define ENTER()                                                                                                        \
  SI_LOCK();                                                                                                           \
  CHECK(plan > 0 && plan <= plan_count && plans[plan].is_alive, CUFFT_INVALID_PLAN);                                   \
  fft_plan *p = &plans[plan];                                                                                          \
  CHECK(!si_check_state(SI_NEEDS_CONTEXT) && p->context == si_current(), CUFFT_INVALID_DEVICE);                        \
  INJECT()

cufftResult cufftCreate(cufftHandle *handle) {
  SI_LOCK();
  if (si_check_state(SI_NEEDS_CONTEXT)) return CUFFT_SETUP_FAILED;
  INJECT();
  CHECK(plan_count + 1 < MAX_PLANS, CUFFT_ALLOC_FAILED);
  *handle = ++plan_count;
  plans[*handle] = (fft_plan){.number = *handle, .context = si_current(), .is_alive = true, .allocates = true};
  return CUFFT_SUCCESS;
}

/* It frees the plan's tables, which a capture forbids. */
cufftResult cufftDestroy(cufftHandle plan) {
  ENTER();
  if (p->is_made && si_refuse_captures_in(p->context)) return CUFFT_INTERNAL_ERROR;
  p->is_alive = false;
  return CUFFT_SUCCESS;
}

cufftResult cufftSetAutoAllocation(cufftHandle plan, int autoAllocate) {
  ENTER();
  CHECK(!p->is_made, CUFFT_INVALID_PLAN);
  p->allocates = autoAllocate;
  return CUFFT_SUCCESS;
}

cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream) {
  ENTER();
  p->stream = stream;
  return CUFFT_SUCCESS;
}

cufftResult cufftSetWorkArea(cufftHandle plan, void *workArea) {
  ENTER();
  CHECK(p->is_made, CUFFT_INVALID_PLAN);
  p->work = workArea;
  return CUFFT_SUCCESS;
}

/* NOLINTBEGIN(readability-non-const-parameter): the header has no const. */
cufftResult cufftXtMakePlanMany(cufftHandle plan, int rank, long long *n, long long *inembed, long long istride,
                                long long idist, cudaDataType inputtype, long long *onembed, long long ostride,
                                long long odist, cudaDataType outputtype, long long batch, size_t *workSize,
                                cudaDataType executiontype) {
  (void)istride, (void)idist, (void)ostride, (void)odist;
  ENTER();
  cudaDataType real = executiontype == CUDA_C_64F ? CUDA_R_64F : CUDA_R_32F;
  CHECK(!p->is_made, CUFFT_INVALID_PLAN);
  CHECK(!inembed && !onembed && (executiontype == CUDA_C_32F || executiontype == CUDA_C_64F), CUFFT_NOT_SUPPORTED);
  p->of_real = inputtype == real, p->to_real = outputtype == real, p->is_double = real == CUDA_R_64F;
  CHECK((p->of_real || inputtype == executiontype) && (p->to_real || outputtype == executiontype), CUFFT_INVALID_TYPE);
  CHECK(!(p->of_real && p->to_real), CUFFT_INVALID_TYPE);
  CHECK(rank >= 1 && rank <= MAX_RANK && batch >= 1, CUFFT_INVALID_SIZE);
  for (int d = 0; d < rank; d++) CHECK((p->shape[d] = n[d]) >= 1, CUFFT_INVALID_SIZE);
  p->rank = rank, p->batch = batch, p->is_made = true;
  /* As in the library, a power of two needs none. */
  *workSize = p->work_bytes = n[0] & (n[0] - 1) ? (size_t)(8 * n[0] * batch) : 0;
  return CUFFT_SUCCESS;
}
/* NOLINTEND(readability-non-const-parameter) */

typedef struct {
  fft_plan plan;
  void *in, *out;
  int sign;
} execution;

static double read_real(const fft_plan *p, const uint8_t *bytes, long long i) {
  return p->is_double ? ((const double *)bytes)[i] : ((const float *)bytes)[i];
}

static void write_real(const fft_plan *p, uint8_t *bytes, long long i, double value) {
  if (p->is_double)
    ((double *)bytes)[i] = value;
  else
    ((float *)bytes)[i] = (float)value;
}

/* Along the dimension whose n elements lie `stride` apart. */
static void transform(double complex *x, long long count, long long n, long long stride, int sign) {
  double complex *roots = si_calloc(2 * (size_t)n * sizeof *roots), *line = roots + n;
  for (long long k = 0; k < n; k++) roots[k] = k ? cexp(sign * 2 * M_PI * I * (double)k / (double)n) : 1;
  for (long long i = 0; i < count / n; i++) {
    double complex *first = x + i / stride * stride * n + i % stride;
    for (long long j = 0; j < n; j++) line[j] = first[j * stride];
    for (long long k = 0; k < n; k++) {
      first[k * stride] = 0;
      for (long long j = 0; j < n; j++) first[k * stride] += line[j] * roots[j * k % n];
    }
  }
  free(roots);
}

/* The place of the opposite frequency. */
static long long mirror_of(const fft_plan *p, long long i) {
  long long mirror = i, stride = 1;
  for (int d = p->rank - 1; d >= 0; stride *= p->shape[d--]) {
    long long k = i / stride % p->shape[d];
    mirror += ((p->shape[d] - k) % p->shape[d] - k) * stride;
  }
  return mirror;
}

static CUresult compute(const execution *e, const uint8_t *in, uint8_t *out, double complex *x, long long count) {
  const fft_plan *p = &e->plan;
  long long n = p->shape[p->rank - 1], width = p->of_real || p->to_real ? n / 2 + 1 : n;
  for (long long i = 0, next = 0; i < count; i++) {
    if (p->of_real) x[i] = read_real(p, in, i);
    if (p->of_real || i % n >= width) continue;
    x[i] = __builtin_complex(read_real(p, in, next), read_real(p, in, next + 1));
    next += 2;
  }
  for (long long i = 0; p->to_real && i < count; i++) {
    double complex opposite = conj(x[mirror_of(p, i)]);
    if (i % n >= width) x[i] = opposite;
    if (2 * (i % n) % n == 0 && cabs(x[i] - opposite) > 0)
      return si_report(CUDA_ERROR_LAUNCH_FAILED, "the input of a transform to real numbers is not Hermitian");
  }
  long long stride = 1;
  for (int d = p->rank - 1; d >= 0; stride *= p->shape[d--]) transform(x, count, p->shape[d], stride, e->sign);
  for (long long i = 0, next = 0; i < count; i++) {
    if (p->to_real || i % n < width) write_real(p, out, next++, creal(x[i]));
    if (!p->to_real && i % n < width) write_real(p, out, next++, cimag(x[i]));
  }
  return CUDA_SUCCESS;
}

static CUresult run(CUcontext context, void *payload) {
  const execution *e = payload;
  const fft_plan *p = &e->plan;
  if (!plans[p->number].is_alive) return si_report(CUDA_ERROR_ILLEGAL_ADDRESS, "a transform's plan was destroyed");
  size_t count = (size_t)p->batch, size = p->is_double ? sizeof(double) : sizeof(float),
         n = (size_t)p->shape[p->rank - 1];
  for (int d = 0; d < p->rank; d++) count *= (size_t)p->shape[d];
  size_t spectrum = 2 * size * (p->of_real || p->to_real ? count / n * (n / 2 + 1) : count);
  const void *address[] = {e->in, e->out, p->work};
  size_t length[] = {p->of_real ? count * size : spectrum, p->to_real ? count * size : spectrum,
                     p->allocates ? 0 : p->work_bytes};
  uint8_t *bytes[3] = {0};
  for (int i = 0; i < 2 || (i == 2 && length[i]); i++)
    if (!(bytes[i] = si_reach(context, (uintptr_t)address[i], length[i])))
      return si_report(CUDA_ERROR_ILLEGAL_ADDRESS, "an array of a transform: %s",
                       si_explain((uintptr_t)address[i], length[i]));
  si_counters.bytes_read += (int64_t)length[0];
  si_counters.bytes_written += (int64_t)length[1];
  double complex *x = si_calloc(count * sizeof *x);
  CUresult result = compute(e, bytes[0], bytes[1], x, (long long)count);
  free(x);
  if (p->to_real) si_poison(bytes[0], length[0]);
  if (bytes[2]) si_poison(bytes[2], length[2]);
  return result;
}

cufftResult cufftXtExec(cufftHandle plan, void *input, void *output, int direction) {
  ENTER();
  size_t alignment = p->is_double ? sizeof(cufftDoubleComplex) : sizeof(cufftComplex);
  CHECK(p->is_made, CUFFT_INVALID_PLAN);
  CHECK(input != output, CUFFT_NOT_SUPPORTED);
  CHECK((uintptr_t)input % alignment == 0 && (uintptr_t)output % alignment == 0, CUFFT_INVALID_VALUE);
  CHECK(direction == CUFFT_FORWARD || direction == CUFFT_INVERSE, CUFFT_INVALID_VALUE);
  CHECK(p->allocates || p->work || !p->work_bytes, CUFFT_NO_WORKSPACE);
  CUstream stream = p->stream;
  if (si_resolve_stream(&stream)) return CUFFT_EXEC_FAILED;
  si_counters.blas_calls++;
  int sign = p->of_real ? CUFFT_FORWARD : p->to_real ? CUFFT_INVERSE : direction;
  *(execution *)si_enqueue(stream, run, sizeof(execution)) = (execution){*p, input, output, sign};
  return CUFFT_SUCCESS;
}

cufftResult cufftGetProperty(libraryPropertyType type, int *value) {
  *value = (int[]){CUFFT_VER_MAJOR, CUFFT_VER_MINOR, CUFFT_VER_PATCH}[type];
  return CUFFT_SUCCESS;
}
