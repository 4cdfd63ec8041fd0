/* The stand-in for NCCL, between processes of one machine, which share a mailbox for each ordered pair of ranks.

   A call queues a job on its stream, and the job ends only when the other ranks have run theirs. They first compare
   their calls, and any difference is a fault: the real library would hang, or mix unrelated data. As a GPU works while
   its host does something else, a thread runs this rank's stream when another rank is waiting for it, and no sooner. */
#include "floats.h"
#include "standin.h"

#include <fcntl.h>
#include <nccl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MAX_RANKS = 16, MAILBOX_BYTES = 256 << 10, NAP = 200 };

typedef struct {
  atomic_bool is_full, is_awaited;
  max_align_t bytes[MAILBOX_BYTES / sizeof(max_align_t)];
} mailbox;

typedef struct {
  atomic_int arrived;
  char host[MAX_RANKS][72];
  CUdevice device[MAX_RANKS];
  mailbox boxes[MAX_RANKS][MAX_RANKS]; /* from, to */
} shared;

struct ncclComm {
  si_handle handle;
  int rank, size;
  shared *memory;
  CUstream stream; /* of the latest job, which follows all earlier ones */
  int64_t pending;
  pthread_t thread;
  atomic_bool is_closing;
};

typedef enum { ALL_REDUCE, REDUCE_SCATTER, ALL_GATHER, BROADCAST, TRANSFER } kind;

/* What the ranks must agree on. `root` is also a transfer's sender. */
typedef struct {
  int64_t kind, count, type, op, root;
} description;

typedef struct {
  description is;
  ncclComm_t comm;
  int peer; /* of a transfer */
  CUdeviceptr input, output;
} job;

#define CHECK(condition, result)                                                                                       \
  if (!(condition)) return si_report(CUDA_ERROR_INVALID_VALUE, "needs %s", #condition), (result)
#define REQUIRE(condition) CHECK(condition, ncclInvalidArgument)

#define ENTER()                                                                                                        \
  SI_LOCK();                                                                                                           \
  int injected = si_injected(__func__);                                                                                \
  if (injected) return (ncclResult_t)injected

static void put(ncclComm_t comm, int to, const void *data, size_t bytes) {
  mailbox *box = &comm->memory->boxes[comm->rank][to];
  while (box->is_full) usleep(NAP);
  memcpy(box->bytes, data, bytes);
  box->is_full = true;
}

static void get(ncclComm_t comm, int from, void *data, size_t bytes) {
  mailbox *box = &comm->memory->boxes[from][comm->rank];
  box->is_awaited = true;
  while (!box->is_full) usleep(NAP);
  memcpy(data, box->bytes, bytes);
  box->is_awaited = false;
  box->is_full = false;
}

static bool is_awaited(ncclComm_t comm) {
  for (int to = 0; to < comm->size; to++) {
    mailbox *box = &comm->memory->boxes[comm->rank][to];
    if (!box->is_full && box->is_awaited) return true;
  }
  return false;
}

static void run_if_awaited(ncclComm_t comm) {
  SI_LOCK();
  for (int64_t before = comm->pending; before && comm->pending == before && is_awaited(comm);)
    if (!si_run_one(comm->stream)) return;
}

static void *serve(void *data) {
  for (ncclComm_t comm = data; !comm->is_closing; usleep(10 * NAP))
    if (is_awaited(comm)) run_if_awaited(comm);
  return NULL;
}

static size_t size_of(int64_t type) {
  static const size_t sizes[ncclNumTypes] = {
      [ncclInt8] = 1,    [ncclUint8] = 1,   [ncclInt32] = 4,   [ncclInt64] = 8,
      [ncclFloat16] = 2, [ncclFloat32] = 4, [ncclFloat64] = 8, [ncclBfloat16] = 2};
  return type >= 0 && type < ncclNumTypes ? sizes[type] : 0;
}

#define COMBINED(op, a, b)                                                                                             \
  ((op) == ncclProd  ? (a) * (b)                                                                                       \
   : (op) == ncclMax ? ((a) > (b) ? (a) : (b))                                                                         \
   : (op) == ncclMin ? ((a) < (b) ? (a) : (b))                                                                         \
                     : (a) + (b))

static int64_t combined_integers(int64_t op, int64_t a, int64_t b) {
  return op == ncclMax || op == ncclMin ? COMBINED(op, a, b) : (int64_t)COMBINED(op, (uint64_t)a, (uint64_t)b);
}

/* As in a ring, each step is rounded to the type. An average scales its terms first. */
static void combine(const description *is, void *total, const void *term, size_t count, int ranks, bool is_first) {
  double scale = is->op == ncclAvg ? 1.0 / ranks : 1;
  si_format format = is->type == ncclFloat16 ? SI_HALF : SI_BFLOAT;
#define INTEGERS(T)                                                                                                    \
  ((T *)total)[i] =                                                                                                    \
      (T)(is_first ? ((const T *)term)[i] : combined_integers(is->op, ((T *)total)[i], ((const T *)term)[i]))
#define FLOATS(a, b) (is_first ? (b)*scale : COMBINED(is->op, (double)(a), (b)*scale))
  for (size_t i = 0; i < count; i++) {
    uint16_t *half = total;
    switch (is->type) {
    case ncclInt8: INTEGERS(int8_t); break;
    case ncclUint8: INTEGERS(uint8_t); break;
    case ncclInt32: INTEGERS(int32_t); break;
    case ncclInt64: INTEGERS(int64_t); break;
    case ncclFloat32: ((float *)total)[i] = (float)FLOATS(((float *)total)[i], ((const float *)term)[i]); break;
    case ncclFloat64: ((double *)total)[i] = FLOATS(((double *)total)[i], ((const double *)term)[i]); break;
    default:
      half[i] = si_narrow(FLOATS(si_widen(half[i], format), si_widen(((const uint16_t *)term)[i], format)), format);
    }
  }
}

static bool is_partner(const job *j, int rank) {
  return rank != j->comm->rank && (j->is.kind != TRANSFER || rank == j->peer);
}
static bool has_root(const job *j) { return j->is.kind == BROADCAST || j->is.kind == TRANSFER; }
static bool gives(const job *j, int rank) { return !has_root(j) || rank == j->is.root; }

static CUresult compare_calls(const job *j) {
  CUresult result = CUDA_SUCCESS;
  for (int rank = 0; rank < j->comm->size; rank++)
    if (is_partner(j, rank)) put(j->comm, rank, &j->is, sizeof j->is);
  for (int rank = 0; rank < j->comm->size; rank++) {
    description theirs = j->is;
    if (is_partner(j, rank)) get(j->comm, rank, &theirs, sizeof theirs);
    if (memcmp(&theirs, &j->is, sizeof theirs) != 0)
      result = si_report(CUDA_ERROR_LAUNCH_FAILED, "NCCL: rank %d made another call than rank %d", rank, j->comm->rank);
  }
  return result;
}

/* Moves `bytes` of each block, from `at` on. */
static void move_part(const job *j, const uint8_t *input, uint8_t *output, size_t at, size_t bytes) {
  static max_align_t term[MAILBOX_BYTES / sizeof(max_align_t)], total[MAILBOX_BYTES / sizeof(max_align_t)];
  ncclComm_t comm = j->comm;
  size_t size = size_of(j->is.type), block = (size_t)j->is.count * size;
  size_t input_step = j->is.kind == REDUCE_SCATTER ? block : 0, output_step = j->is.kind == ALL_GATHER ? block : 0;
  bool reduces = size > 0 && (j->is.kind == ALL_REDUCE || j->is.kind == REDUCE_SCATTER);
  for (int rank = 0; input && rank < comm->size; rank++)
    if (is_partner(j, rank)) put(comm, rank, input + (size_t)rank * input_step + at, bytes);
  for (int rank = 0; output && rank < comm->size; rank++) {
    if (!gives(j, rank)) continue;
    if (input && rank == comm->rank)
      memcpy(term, input + (size_t)rank * input_step + at, bytes);
    else
      get(comm, rank, term, bytes);
    if (reduces)
      combine(&j->is, total, term, bytes / size, comm->size, rank == 0);
    else
      memcpy(output + (size_t)rank * output_step + at, term, bytes);
  }
  if (output && reduces) memcpy(output + at, total, bytes);
}

static CUresult reach(CUcontext context, CUdeviceptr address, size_t bytes, uint8_t **found) {
  *found = address ? si_reach(context, address, bytes) : NULL;
  if (*found || !address) return CUDA_SUCCESS;
  return si_report(CUDA_ERROR_ILLEGAL_ADDRESS, "NCCL: %s", si_explain(address, bytes));
}

static CUresult run(CUcontext context, void *payload) {
  const job *j = payload;
  size_t block = (size_t)j->is.count * size_of(j->is.type), all = block * (size_t)j->comm->size;
  uint8_t *input, *output;
  j->comm->pending--;
  SI_TRY(compare_calls(j));
  SI_TRY(reach(context, j->input, j->is.kind == REDUCE_SCATTER ? all : block, &input));
  SI_TRY(reach(context, j->output, j->is.kind == ALL_GATHER ? all : block, &output));
  for (size_t at = 0; at < block; at += MAILBOX_BYTES)
    move_part(j, input, output, at, block - at < MAILBOX_BYTES ? block - at : MAILBOX_BYTES);
  return CUDA_SUCCESS;
}

static bool is_in_place_or_apart(const job *j) {
  size_t block = (size_t)j->is.count * size_of(j->is.type), own = block * (size_t)j->comm->rank;
  size_t all = block * (size_t)j->comm->size;
  bool scatters = j->is.kind == REDUCE_SCATTER, gathers = j->is.kind == ALL_GATHER;
  return j->input + (scatters ? own : 0) == j->output + (gathers ? own : 0) ||
         j->input + (scatters ? all : block) <= j->output || j->output + (gathers ? all : block) <= j->input;
}

static ncclResult_t queue(job j, const void *input, void *output, CUstream stream) {
  ncclComm_t comm = j.comm;
  CHECK(!si_check_state(SI_NEEDS_CONTEXT) && !si_resolve_stream(&stream), ncclUnhandledCudaError);
  REQUIRE(!si_check_owned(comm, SI_COMMUNICATOR));
  REQUIRE(size_of(j.is.type) && j.is.op >= 0 && j.is.op <= ncclAvg);
  REQUIRE(j.is.op != ncclAvg || j.is.type >= ncclFloat16);
  REQUIRE(j.is.root >= 0 && j.is.root < comm->size && j.peer >= 0 && j.peer < comm->size);
  CHECK(j.is.kind != TRANSFER || j.peer != comm->rank, ncclInvalidUsage);
  if (j.is.count == 0) return ncclSuccess;
  bool sends = gives(&j, comm->rank), receives = j.is.kind != TRANSFER || !sends;
  REQUIRE((input || !sends) && (output || !receives));
  j.input = sends ? (uintptr_t)input : 0;
  j.output = (uintptr_t)output;
  REQUIRE(!j.input || !j.output || is_in_place_or_apart(&j));
  if (comm->pending) si_order_after(stream, comm->stream);
  *(job *)si_enqueue(stream, run, sizeof j) = j;
  comm->stream = stream;
  comm->pending++;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  ENTER();
  return queue((job){.is = {ALL_REDUCE, (int64_t)count, datatype, op, 0}, .comm = comm}, sendbuff, recvbuff, stream);
}

ncclResult_t ncclReduceScatter(const void *sendbuff, void *recvbuff, size_t recvcount, ncclDataType_t datatype,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  ENTER();
  return queue((job){.is = {REDUCE_SCATTER, (int64_t)recvcount, datatype, op, 0}, .comm = comm}, sendbuff, recvbuff,
               stream);
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount, ncclDataType_t datatype,
                           ncclComm_t comm, cudaStream_t stream) {
  ENTER();
  return queue((job){.is = {ALL_GATHER, (int64_t)sendcount, datatype, 0, 0}, .comm = comm}, sendbuff, recvbuff, stream);
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  ENTER();
  return queue((job){.is = {BROADCAST, (int64_t)count, datatype, 0, root}, .comm = comm}, sendbuff, recvbuff, stream);
}

ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  ENTER();
  REQUIRE(!si_check_handle(comm, SI_COMMUNICATOR));
  return queue((job){.is = {TRANSFER, (int64_t)count, datatype, 0, comm->rank}, .comm = comm, .peer = peer}, sendbuff,
               NULL, stream);
}

ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  ENTER();
  return queue((job){.is = {TRANSFER, (int64_t)count, datatype, 0, peer}, .comm = comm, .peer = peer}, NULL, recvbuff,
               stream);
}

ncclResult_t ncclGetVersion(int *version) {
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result) {
  static const char *const texts[] = {"no error",       "unhandled cuda error", "unhandled system error",
                                      "internal error", "invalid argument",     "invalid usage"};
  return result < SI_COUNT(texts) ? texts[result] : "remote process exited or there was a network error";
}

/* The id is the name of the shared memory. */
ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId) {
  ENTER();
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  *uniqueId = (ncclUniqueId){0};
  snprintf(uniqueId->internal, sizeof uniqueId->internal, "/standin-nccl-%d-%ld", getpid(), now.tv_nsec);
  return ncclSuccess;
}

static bool shares_a_gpu(const shared *memory, int ranks) {
  for (int a = 0; a < ranks; a++)
    for (int b = 0; b < a; b++)
      if (memory->device[a] == memory->device[b] && strcmp(memory->host[a], memory->host[b]) == 0) return true;
  return false;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank) {
  ENTER();
  CHECK(!si_check_state(SI_NEEDS_CONTEXT), ncclUnhandledCudaError);
  REQUIRE(comm && rank >= 0 && rank < nranks && nranks <= MAX_RANKS);
  int file = shm_open(commId.internal, O_RDWR | O_CREAT, 0600);
  CHECK(file >= 0 && ftruncate(file, sizeof(shared)) == 0, ncclSystemError);
  shared *memory = mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  CHECK(memory != MAP_FAILED, ncclSystemError);
  gethostname(memory->host[rank], sizeof memory->host[rank] - 1);
  memory->device[rank] = si_current()->device;
  if (++memory->arrived == nranks) shm_unlink(commId.internal);
  while (memory->arrived < nranks) usleep(NAP);
  if (shares_a_gpu(memory, nranks)) {
    munmap(memory, sizeof *memory);
    return ncclInvalidUsage;
  }
  ncclComm_t made = *comm = si_new_handle(SI_COMMUNICATOR, si_current(), sizeof *made);
  made->rank = rank;
  made->size = nranks;
  made->memory = memory;
  return pthread_create(&made->thread, NULL, serve, made) == 0 ? ncclSuccess : ncclSystemError;
}

static ncclResult_t retire(ncclComm_t comm) {
  SI_LOCK();
  REQUIRE(!si_check_handle(comm, SI_COMMUNICATOR));
  if (comm->pending) si_wait_stream(comm->stream);
  comm->is_closing = true;
  si_retire(&comm->handle);
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  ncclResult_t result = retire(comm);
  if (result != ncclSuccess) return result;
  pthread_join(comm->thread, NULL);
  munmap(comm->memory, sizeof *comm->memory);
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError) {
  SI_LOCK();
  REQUIRE(!si_check_handle(comm, SI_COMMUNICATOR) && asyncError);
  *asyncError = (ncclResult_t)si_injected(__func__);
  return ncclSuccess;
}
