/* The stand-in for cuBLASLt: one product, with or without a bias. Its descriptors answer as the real library's do,
   which a spec checks. The algorithm that it finds takes all that the caller's preference allows: the whole alignment,
   a workspace if the sums are long, and partial sums that are rounded to the result's type. */
#include "libraries/cublas.h"

#include <cublasLt.h>
#include <stdlib.h>
#include <string.h>

enum { ALGORITHM_MARK = 0x51A1, MAX_ALIGNMENT = 256, SPLIT_DEPTH = 64, SPLIT_WORKSPACE = 1024 };

typedef struct {
  cublasComputeType_t compute;
  cudaDataType scale;
  cublasOperation_t operation[2];
  uint32_t epilogue;
  const void *bias;
} operation;

typedef struct {
  cudaDataType type;
  uint64_t rows, columns;
  int64_t leading;
} layout;

typedef struct {
  uint64_t workspace;
  uint32_t schemes, alignment[4];
} preferences;

/* It serves only the problem that it was found for. */
typedef struct {
  uint32_t mark, alignment[4], bias_alignment, compute, type, workspace;
  bool rounds_parts;
  int64_t m, n, k;
} algorithm;
_Static_assert(sizeof(algorithm) <= sizeof(cublasLtMatmulAlgo_t), "the caller holds an algorithm by value");

#define CREATE(out, value)                                                                                             \
  SI_LOCK();                                                                                                           \
  TRY((cublasStatus_t)si_injected(__func__));                                                                          \
  *(out) = memcpy(si_calloc(sizeof(value)), &(value), sizeof(value));                                                  \
  return CUBLAS_STATUS_SUCCESS

#define DESTROY(object)                                                                                                \
  SI_LOCK();                                                                                                           \
  free(object);                                                                                                        \
  return (cublasStatus_t)si_injected(__func__)

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc, cublasComputeType_t computeType,
                                        cudaDataType_t scaleType) {
  operation o = {computeType, scaleType, {CUBLAS_OP_N, CUBLAS_OP_N}, CUBLASLT_EPILOGUE_DEFAULT, NULL};
  CREATE(matmulDesc, o);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type, uint64_t rows,
                                          uint64_t cols, int64_t ld) {
  layout l = {type, rows, cols, ld};
  CREATE(matLayout, l);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref) {
  preferences p = {0, CUBLASLT_REDUCTION_SCHEME_MASK, {MAX_ALIGNMENT, MAX_ALIGNMENT, MAX_ALIGNMENT, MAX_ALIGNMENT}};
  CREATE(pref, p);
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc) { DESTROY(matmulDesc); }
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout) { DESTROY(matLayout); }
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref) { DESTROY(pref); }

static cublasStatus_t set(void *field, size_t size, const void *buf, size_t sizeInBytes) {
  REQUIRE(buf && sizeInBytes == size);
  memcpy(field, buf, size);
  return CUBLAS_STATUS_SUCCESS;
}
#define SET(field) set((void *)&(field), sizeof(field), buf, sizeInBytes)

static cublasStatus_t unknown(int attribute) {
  si_report(CUDA_ERROR_INVALID_VALUE, "the attribute %d is not implemented", attribute);
  return CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc, cublasLtMatmulDescAttributes_t attr,
                                              const void *buf, size_t sizeInBytes) {
  SI_LOCK();
  TRY((cublasStatus_t)si_injected(__func__));
  operation *o = (operation *)matmulDesc;
  switch (attr) {
  case CUBLASLT_MATMUL_DESC_TRANSA: return SET(o->operation[0]);
  case CUBLASLT_MATMUL_DESC_TRANSB: return SET(o->operation[1]);
  case CUBLASLT_MATMUL_DESC_EPILOGUE: return SET(o->epilogue);
  case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return SET(o->bias);
  default: return unknown((int)attr);
  }
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr, const void *buf,
                                                    size_t sizeInBytes) {
  SI_LOCK();
  TRY((cublasStatus_t)si_injected(__func__));
  preferences *p = (preferences *)pref;
  if (attr == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) return SET(p->workspace);
  if (attr == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) return SET(p->schemes);
  if (attr >= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES && attr <= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES)
    return SET(p->alignment[attr - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES]);
  return unknown((int)attr);
}

/* The layouts are of A, B, C and D. D must be C. */
static cublasStatus_t describe(const operation *o, const cublasLtMatrixLayout_t given[4], const void *const data[4],
                               si_product *p) {
  REQUIRE(o && given[0] && given[1] && given[2] && given[3]);
  const layout *a = (layout *)given[0], *b = (layout *)given[1], *c = (layout *)given[2], *d = (layout *)given[3];
  bool a_plain = o->operation[0] == CUBLAS_OP_N, b_plain = o->operation[1] == CUBLAS_OP_N;
  uint64_t depth = a_plain ? a->columns : a->rows;
  REQUIRE(c->rows == (a_plain ? a->rows : a->columns) && c->columns == (b_plain ? b->columns : b->rows));
  REQUIRE(depth == (b_plain ? b->rows : b->columns) && d->rows == c->rows && d->columns == c->columns);
  CHECK(data[2] == data[3] && c->type == d->type && c->leading == d->leading, CUBLAS_STATUS_NOT_SUPPORTED);
  CHECK(o->scale == (o->compute == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F), CUBLAS_STATUS_NOT_SUPPORTED);
  CHECK(o->epilogue == CUBLASLT_EPILOGUE_DEFAULT || o->epilogue == CUBLASLT_EPILOGUE_BIAS, CUBLAS_STATUS_NOT_SUPPORTED);
  TRY(si_describe_product(CUBLAS_DEFAULT_MATH, o->compute, (int)c->rows, (int)c->columns, (int)depth,
                          (si_operand){data[0], a->type, o->operation[0], (int)a->leading, 0},
                          (si_operand){data[1], b->type, o->operation[1], (int)b->leading, 0},
                          (si_operand){data[2], c->type, CUBLAS_OP_N, (int)c->leading, 0}, p));
  p->batches = 1;
  if (o->epilogue == CUBLASLT_EPILOGUE_BIAS) p->bias = (si_matrix){(uintptr_t)o->bias, d->type, p->c.rows, 1, 1, 0, 0};
  return CUBLAS_STATUS_SUCCESS;
}

/* bfloat16 has no algorithm before sm_80. */
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc,
                                              cublasLtMatrixLayout_t Adesc, cublasLtMatrixLayout_t Bdesc,
                                              cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
                                              cublasLtMatmulPreference_t preference, int requestedAlgoCount,
                                              cublasLtMatmulHeuristicResult_t heuristicResultsArray[],
                                              int *returnAlgoCount) {
  ENTER(lightHandle);
  REQUIRE(preference && requestedAlgoCount > 0 && heuristicResultsArray && returnAlgoCount);
  const operation *o = (operation *)operationDesc;
  const preferences *allowed = (preferences *)preference;
  si_product p;
  TRY(describe(o, (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc}, (const void *[4]){0}, &p));
  *returnAlgoCount = 0;
  if (p.a.type == CUDA_R_16BF && si_settings.capability < 80) return CUBLAS_STATUS_NOT_SUPPORTED;
  bool splits = p.a.columns >= SPLIT_DEPTH && allowed->workspace >= SPLIT_WORKSPACE && allowed->schemes;
  algorithm found = {.mark = ALGORITHM_MARK,
                     .bias_alignment = 16,
                     .compute = o->compute,
                     .type = p.a.type,
                     .workspace = splits ? SPLIT_WORKSPACE : 0,
                     .rounds_parts = splits && allowed->schemes != CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE,
                     .m = p.c.rows,
                     .n = p.c.columns,
                     .k = p.a.columns};
  memcpy(found.alignment, allowed->alignment, sizeof found.alignment);
  heuristicResultsArray[0] = (cublasLtMatmulHeuristicResult_t){.workspaceSize = found.workspace, .wavesCount = 1};
  memcpy(&heuristicResultsArray[0].algo, &found, sizeof found);
  *returnAlgoCount = 1;
  return CUBLAS_STATUS_SUCCESS;
}

typedef struct {
  si_product product;
  CUdeviceptr workspace;
  algorithm algorithm;
} job;

/* An algorithm that rounds its parts makes two products, each of half the depth. */
static CUresult run(CUcontext context, void *payload) {
  const job *j = payload;
  size_t size = j->algorithm.workspace;
  uint8_t *scratch = size ? si_reach(context, j->workspace, size) : NULL;
  if (size && !scratch)
    return si_report(CUDA_ERROR_ILLEGAL_ADDRESS, "cuBLASLt's workspace: %s", si_explain(j->workspace, size));
  if (size) si_poison(scratch, size);
  si_product rest = j->product;
  if (j->algorithm.rounds_parts) {
    si_product first = rest;
    int64_t half = first.a.columns = first.b.rows = rest.a.columns / 2;
    int64_t skipped = half * (int64_t)si_element_size(rest.a.type);
    first.bias.rows = 0;
    SI_TRY(si_run_product(context, &first));
    rest.a.columns = rest.b.rows -= half;
    rest.a.address += (CUdeviceptr)(skipped * rest.a.column_step);
    rest.b.address += (CUdeviceptr)(skipped * rest.b.row_step);
    rest.beta = 1;
  }
  return si_run_product(context, &rest);
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc, const void *alpha,
                              const void *A, cublasLtMatrixLayout_t Adesc, const void *B, cublasLtMatrixLayout_t Bdesc,
                              const void *beta, const void *C, cublasLtMatrixLayout_t Cdesc, void *D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo, void *workspace,
                              size_t workspaceSizeInBytes, cudaStream_t stream) {
  ENTER(lightHandle);
  const operation *o = (operation *)computeDesc;
  const void *data[] = {A, B, C, D};
  job j = {.workspace = (uintptr_t)workspace};
  const si_product *p = &j.product;
  const algorithm *chosen = &j.algorithm;
  TRY(describe(o, (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc}, data, &j.product));
  REQUIRE(algo);
  memcpy(&j.algorithm, algo, sizeof j.algorithm);
  REQUIRE(chosen->mark == ALGORITHM_MARK && chosen->compute == o->compute && chosen->type == p->a.type);
  REQUIRE(chosen->m == p->c.rows && chosen->n == p->c.columns && chosen->k == p->a.columns);
  REQUIRE(workspaceSizeInBytes >= chosen->workspace && j.workspace % MAX_ALIGNMENT == 0);
  for (int i = 0; i < 4; i++) REQUIRE((uintptr_t)data[i] % chosen->alignment[i] == 0);
  REQUIRE(!p->bias.rows || (p->bias.address && p->bias.address % chosen->bias_alignment == 0));
  TRY(si_read_scalar(alpha, o->scale, &j.product.alpha));
  TRY(si_read_scalar(beta, o->scale, &j.product.beta));
  if (si_resolve_stream(&stream)) return CUBLAS_STATUS_EXECUTION_FAILED;
  si_counters.blas_calls++;
  si_counters.tensor_core_products += si_has_tensor_cores(CUBLAS_DEFAULT_MATH, p->a.type, o->compute);
  *(job *)si_enqueue(stream, run, sizeof j) = j;
  return CUBLAS_STATUS_SUCCESS;
}
