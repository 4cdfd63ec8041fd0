/* require "spec.foreign": the stand-in's module for calling C functions by name, for specs on a real driver. */
#define luaopen_standin_foreign luaopen_spec_foreign
#include "standin/lua/foreign.c" /* NOLINT(bugprone-suspicious-include) */
