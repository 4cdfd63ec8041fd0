/* The PTX interpreter, as the driver sees it: parse a module, decode a kernel once, run it many times. */
#ifndef STANDIN_PTX_H
#define STANDIN_PTX_H

#include "standin.h"

enum { SI_LANES = 32 };

/* One register, in each thread of a warp. A reader ignores the bits above its own type. */
typedef uint64_t si_row[SI_LANES];

/* clang-format off */
typedef enum {
  SI_NO_TYPE, SI_PRED, SI_U8, SI_S8, SI_U16, SI_S16, SI_U32, SI_S32, SI_U64, SI_S64,
  SI_F16, SI_BF16, SI_F16X2, SI_BF16X2, SI_F32, SI_F64, SI_TYPES
} si_type;
/* clang-format on */

typedef enum { SI_GENERIC, SI_GLOBAL, SI_CONST, SI_SHARED, SI_LOCAL, SI_PARAM, SI_REGISTER } si_space;

/* A piece of a program's text. */
typedef struct {
  const char *start;
  size_t length;
} si_token;

typedef struct {
  si_token name;
  si_space space;
  si_type type;
  size_t size, align; /* no size: dynamic shared memory */
  size_t range;       /* %r<4> declares %r0 to %r3 */
  uint64_t address;   /* or a register's row */
} si_variable;

typedef struct {
  char *name;
  bool is_kernel;
  const char *header; /* the text after .entry or .func */
} si_routine;

typedef struct {
  char *text;
  int version, target; /* 90 for PTX 9.0, and for sm_90 */
  si_variable *variables;
  si_routine *routines;
  size_t variable_count, routine_count;
} si_program;

typedef struct {
  size_t offset, size;
} si_extent;

/* A kernel with all its calls inlined. */
typedef struct {
  const char *name;
  struct si_instruction *code;
  si_row *constants;
  si_extent *parameters, *shared; /* shared[0] stands for the dynamic part, which follows the rest */
  size_t code_count, constant_count, parameter_count, shared_count;
  size_t rows, parameter_size, shared_size, local_size;
  size_t shared_grain; /* the narrowest access that may reach shared memory */
  unsigned min_threads, max_threads;
  bool has_barrier;
} si_kernel;

typedef struct {
  const si_kernel *kernel;
  unsigned grid[3], block[3];
  size_t dynamic_shared;
  uint8_t parameters[];
} si_launch;

/* Takes ownership of `text`. This and si_decode report a failure and return NULL. */
si_program *si_parse_program(CUcontext context, char *text);
void si_free_program(si_program *program);
si_kernel *si_decode(const si_program *program, const si_routine *routine);
void si_free_kernel(si_kernel *kernel);
CUresult si_run(CUcontext context, const si_launch *launch);

#endif
