# The CPU backend. The files of kernels/ are compiled once for each instruction set.
CPU_ISAS := baseline
IS_CLANG := $(findstring clang,$(shell $(CC) --version 2>/dev/null))
ifneq ($(filter x86_64-%,$(shell $(CC) -dumpmachine 2>/dev/null)),)
CPU_ISAS += avx2 avx512
# gcc clears and copies short arrays with string instructions, which take longer to start than a call to libc does.
GCC_ONLY_FLAGS := -mstringop-strategy=libcall
TC_CFLAGS += $(if $(IS_CLANG),,$(GCC_ONLY_FLAGS))
# libmvec's functions are weak references, which would not keep the library by themselves.
ifneq ($(filter /%,$(shell $(CC) -print-file-name=libmvec.so.1)),)
TC_LIBS += -Wl,--push-state,--no-as-needed -l:libmvec.so.1 -Wl,--pop-state
endif
endif

CPU_FLAGS_avx2 = -mavx2 -mfma -mf16c
CPU_FLAGS_avx512 = -mavx512f -mavx512vl -mavx512bw -mavx512dq -mfma -mprefer-vector-width=512
# Without traps a compiler may evaluate both arms of a choice. Clang warns of each loop that has no vector form,
# and both warn of tests for a sign or a range in expressions that wide and narrow types share.
CPU_KERNEL_FLAGS := -fopenmp-simd -fno-trapping-math -fno-strict-aliasing -falign-loops=32 \
  $(if $(IS_CLANG),-Wno-pass-failed -Wno-tautological-constant-out-of-range-compare,-Wno-type-limits)

# GNU's OpenMP runtime under either compiler, because it is the one that OpenBLAS uses.
TC_LIBS += -l:libgomp.so.1 -ldl

# OpenBLAS is loaded on first use, and looked for in these folders too. Debian keeps the OpenMP build in the second,
# whichever build its alternatives prefer.
MULTIARCH := $(shell $(CC) -dumpmachine 2>/dev/null | sed 's/-pc-/-/; s/-unknown-/-/; s/-conda-/-/')
OPENBLAS_PATH := $(call folder,OPENBLAS,LIBDIR,lib):/usr/lib/$(MULTIARCH)/openblas-openmp
$(BUILD)/obj/src/cpu/linalg/openblas.o: TC_CFLAGS += -DTC_OPENBLAS_PATH=$(call quote,"$(OPENBLAS_PATH)")

OBJECTS += $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out src/cpu/kernels/%,$(call sources,src/cpu)))

kernel_objects = $(foreach name,$1,$(CPU_ISAS:%=$(BUILD)/obj/src/cpu/kernels/$(name).%.o))
# Philox is vectorized only once its rounds are unrolled, and sorting leaves its minima and maxima to the vectorizer.
$(call kernel_objects,generate sort): CPU_KERNEL_FLAGS += -O3
$(call kernel_objects,matmul indirect_gemm planar depthwise winograd gemv fft32 fft64 quantized): CPU_KERNEL_FLAGS += \
  -ffp-contract=fast
# Unrolls the loops over a matrix of order 3 or 4.
$(call kernel_objects,small_matrices): CPU_KERNEL_FLAGS += \
  $(if $(IS_CLANG),,-fpeel-loops --param max-completely-peel-times=4 -fno-tree-loop-distribute-patterns)
# Narrow loops get long runs, so a second, shorter vector loop for their ends would only take space.
$(call kernel_objects,narrow): CPU_KERNEL_FLAGS += $(if $(IS_CLANG),,--param=vect-epilogues-nomask=0)

define CPU_KERNELS
OBJECTS += $(patsubst %.c,$(BUILD)/obj/%.$(1).o,$(wildcard src/cpu/kernels/*.c))
$(BUILD)/obj/%.$(1).o: %.c
	@mkdir -p $$(@D)
	$$(CC) $$(CFLAGS) $$(TC_CFLAGS) $$(CPU_KERNEL_FLAGS) $$(CPU_FLAGS_$(1)) -DTC_ISA_$(1) -MMD -MP -c -o $$@ $$<
endef
$(foreach isa,$(CPU_ISAS),$(eval $(call CPU_KERNELS,$(isa))))
