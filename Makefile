# make            builds $(BUILD)/tocha/core.so, and installs nothing
# make demo       classifies Fashion-MNIST; ARGS="--limit 1000" goes to the example
# make check      builds, lints what is not committed, and runs the quick specs that bear on it; SINCE=COMMIT widens that
# make test       runs the specs on the CPU and the stand-in GPU; SPECS=spec/io narrows them
# make test-gpu   runs them on the real driver
# make gpu-check  tries a real GPU for ten minutes at most, and writes a report; gpu-kit packs that for a bare machine
# make test-sanitize, test-threads, fuzz, bench, bench-sweep, bench-counts, bench-gpu
# make lint, format, reference, install, rock, rockspec, clean
#
# demo, the tests, fuzz, bench, lint and format first install what they need and do not find (see tools/dependencies).
BUILD ?= build
CFLAGS ?= -O2 -g
DEVICE ?= cpu
SPECS ?= spec
PREFIX ?= /usr/local
LUADIR ?= $(PREFIX)/share/lua/$(LUA_VERSION)
LIBDIR ?= $(PREFIX)/lib/lua/$(LUA_VERSION)
INCDIR ?= $(PREFIX)/include
LIBFLAG ?= -shared

quote = '$(subst ','\'',$1)'

ifndef LUA
LUA := $(shell LUA_INCDIR=$(call quote,$(LUA_INCDIR)) tools/dependencies lua)
endif
ifndef LUA_INCDIR
LUA_INCDIR := $(shell CC=$(call quote,$(CC)) LUA=$(call quote,$(LUA)) tools/dependencies lua-headers)
endif
LUA_VERSION = $(shell $(DEPENDENCIES) lua-version)

# As in LuaRocks, JPEG_DIR is a library's prefix, and JPEG_INCDIR and JPEG_LIBDIR are its two folders. Headers and
# libraries are searched in one order, and the system's folders stay last, so each header meets its own library.
LIBRARIES = JPEG PNG ZIP JANSSON ZLIB PCRE2 UTF8PROC
SYSTEM_FOLDERS = /include /usr/include /lib /lib64 /lib/% /usr/lib /usr/lib64 /usr/lib/%-linux-gnu
folder = $(or $($1_$2),$(if $(or $($1_DIR),$(DEPS_DIR)),$(or $($1_DIR),$(DEPS_DIR))/$3))
folder_flag = $(if $(filter-out $(SYSTEM_FOLDERS),$2),$1$(call quote,$2))
folder_flags = $(foreach name,$(LIBRARIES),$(call folder_flag,$1,$(call folder,$(name),$2,$3)))
RPATH = -Wl,-rpath,
HEADER_FLAGS := $(call folder_flags,-I,INCDIR,include) $(CPPFLAGS)
LIBRARY_FLAGS := $(call folder_flags,-L,LIBDIR,lib) $(call folder_flags,$(RPATH),LIBDIR,lib)

TC_CFLAGS = -std=c11 -D_GNU_SOURCE -fPIC -fvisibility=hidden -fno-plt -fwrapv -fno-math-errno -ffp-contract=off \
  -Wall -Wextra -Wshadow -Isrc -I. -I$(BUILD)/generated $(HEADER_FLAGS)
# Without nodelete, closing a Lua state would unload code that OpenMP's threads are still running.
TC_LDFLAGS = $(LIBFLAG) -Wl,-z,nodelete
TC_LIBS = $(LIBRARY_FLAGS) -lm -lpthread -lz -lpng -ljpeg -ljansson -lzip -lpcre2-8 -lutf8proc

# The C files under some folders.
sources = $(sort $(shell find $1 -name '*.c'))

MODULE = $(BUILD)/tocha/core.so
OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$(addprefix src/,core elementwise backend autograd ops distributed io text binding)))
SPEC_MODULES = $(patsubst spec/support/%.c,$(BUILD)/spec/%.so,$(wildcard spec/support/*.c))
LUA_HEADERS = $(addprefix $(BUILD)/generated/,lua.h lauxlib.h lualib.h)

all: $(MODULE)

# Each backend adds its own OBJECTS, flags and libraries.
-include src/cpu/cpu.mk cuda/cuda.mk

# tocha.help reads types/ from inside the module, so it works wherever that is put.
OBJECTS += $(BUILD)/generated/annotations.o
$(BUILD)/generated/annotations.o: types $(wildcard types/*.lua)
	@mkdir -p $(@D)
	{ echo 'const char tc_annotations[] ='; od -An -v -to1 $(sort $(wildcard types/*.lua)) | \
	  sed -e 's/ *$$//' -e 's/  */\\/g' -e 's/.*/"&"/'; echo ';'; } | $(CC) $(CFLAGS) $(TC_CFLAGS) -x c -c -o $@ -

$(MODULE): $(OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(TC_LDFLAGS) $(LDFLAGS) -o $@ $^ $(TC_LIBS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(TC_CFLAGS) -MMD -MP -c -o $@ $<

# These stand outside the product, and one replaces malloc, so they take no sanitizer from CFLAGS.
$(BUILD)/spec/%.so: spec/support/%.c $(BUILD)/flags $(LUA_HEADERS)
	@mkdir -p $(@D)
	$(CC) -O2 -g $(filter -Werror,$(CFLAGS)) $(TC_CFLAGS) -fvisibility=default -shared -o $@ $< -ldl

# LUA_INCDIR may hold other libraries' headers too, as under conda, so it stays off the search path. Each of these files
# includes one of Lua's.
LUA_INCLUDE = $(if $(LUA_INCDIR),include "$(shell realpath -m $(call quote,$(LUA_INCDIR)))/$(@F)",include_next <$(@F)>)
$(LUA_HEADERS): FORCE
	@mkdir -p $(@D)
	@text=$$(printf '#pragma GCC system_header\n#%s' $(call quote,$(LUA_INCLUDE))); \
	  echo "$$text" | cmp -s - $@ || echo "$$text" > $@
lua-headers: $(LUA_HEADERS)

# The file changes when the flags do, and everything is built again.
FLAGS := $(CC) $(CFLAGS) $(TC_CFLAGS) $(TC_LDFLAGS) $(LDFLAGS) $(TC_LIBS) $(LUA_INCDIR) $(OPENBLAS_PATH)
DEPENDENCIES = CC=$(call quote,$(CC)) LUA=$(call quote,$(LUA)) LUA_INCDIR=$(call quote,$(LUA_INCDIR)) BUILD=$(BUILD) \
  OPENBLAS_PATH=$(call quote,$(OPENBLAS_PATH)) \
  FLAGS=$(call quote,$(CFLAGS) $(HEADER_FLAGS) $(filter-out -shared,$(LIBFLAG)) $(LDFLAGS) $(LIBRARY_FLAGS)) tools/dependencies
$(OBJECTS): $(BUILD)/flags $(LUA_HEADERS) $(wildcard src/cpu/cpu.mk cuda/cuda.mk)
$(BUILD)/flags: FORCE
	@mkdir -p $(@D)
	@echo $(call quote,$(FLAGS)) | cmp -s - $@ || { $(DEPENDENCIES) check build && echo $(call quote,$(FLAGS)) > $@; }

spec-modules: $(SPEC_MODULES)

# A second make builds after the installation, because this one has already looked for the headers.
BUILD_AGAIN = $(MAKE) --no-print-directory -s $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell getconf _NPROCESSORS_ONLN))
IN_CHECKOUT = env -u LUA_PATH_5_4 -u LUA_CPATH_5_4 -u LUA_PATH_5_5 -u LUA_CPATH_5_5 \
  LUA=$(call quote,$(LUA)) LUA_PATH="lua/?.lua;lua/?/init.lua;$${LUA_PATH:-;}" LUA_CPATH="$(BUILD)/?.so;$${LUA_CPATH:-;}"

needs-%: FORCE
	@$(DEPENDENCIES) install $(subst +, ,$*)

built-for-%: needs-build+lua+%
	@echo "Building $(MODULE)"
	+@$(BUILD_AGAIN) all $(if $(filter specs%,$*),spec-modules)

demo: built-for-demo
	@$(IN_CHECKOUT) $(LUA) examples/nearest_neighbours.lua $(ARGS)

test: built-for-specs
	@$(IN_CHECKOUT) tools/run-specs --standin $(SPECS)

check: built-for-specs+lint
	+@$(IN_CHECKOUT) PATH="$$PATH:$(abspath $(BUILD))/lint/bin" BUILD=$(BUILD) tools/check $(SINCE)

test-gpu: built-for-specs
	@$(IN_CHECKOUT) tools/run-specs --gpu $(SPECS)

gpu-check: built-for-specs+demo
	@$(IN_CHECKOUT) tools/gpu-check --report $(BUILD)/gpu-check.txt $(ARGS)

gpu-kit: built-for-specs+demo+kit
	@$(IN_CHECKOUT) tools/gpu-kit $(BUILD)

SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all
test-sanitize: needs-build
	+@SANITIZER_RUNTIME=$$(gcc -print-file-name=libasan.so) $(MAKE) --no-print-directory test BUILD=$(BUILD)/sanitize \
	  CC=gcc CFLAGS='-O1 -g -fno-omit-frame-pointer $(SANITIZERS)' LDFLAGS='$(SANITIZERS)'

-include spec/fuzz/fuzz.mk

# Without optimization, the build is quick and every access is seen.
test-threads: needs-build
	+@SANITIZER_RUNTIME=$$(gcc -print-file-name=libtsan.so) $(MAKE) --no-print-directory test BUILD=$(BUILD)/threads \
	  CC=gcc CFLAGS='-O0 -g1 -fsanitize=thread' LDFLAGS=-fsanitize=thread SPECS=spec/host/threads_spec.lua

bench: built-for-bench+demo
	@$(IN_CHECKOUT) BUILD=$(BUILD) bench/run --device $(DEVICE) $(ARGS)

bench-sweep bench-counts: built-for-bench
	@$(IN_CHECKOUT) BUILD=$(BUILD) bench/run $(@:bench-%=%) $(ARGS)

bench-gpu:
	+@$(MAKE) --no-print-directory bench DEVICE=$(if $(filter cpu,$(DEVICE)),cuda:0,$(DEVICE))

# The limits are this machine's, so this alone is compiled for it.
$(BUILD)/bench/limits: bench/limits.c
	@mkdir -p $(@D)
	$(CC) -O2 $(filter -Werror,$(CFLAGS)) -std=c11 -D_GNU_SOURCE -Wall -Wextra -march=native -ffp-contract=fast -o $@ $< -lm -lpthread

lint: needs-build+lua+lint
	+@$(BUILD_AGAIN) lua-headers
	+@PATH="$$PATH:$(abspath $(BUILD))/lint/bin" BUILD=$(BUILD) tools/lint check

format: needs-lint
	@PATH="$$PATH:$(abspath $(BUILD))/lint/bin" BUILD=$(BUILD) tools/lint format

reference: needs-lua
	@rm -rf $(BUILD)/reference && mkdir -p $(BUILD)/reference
	@$(LUA) -e 'dofile("tools/reference.lua").write("$(BUILD)/reference")'
	@rm -rf docs/reference && mv $(BUILD)/reference docs

install: $(MODULE)
	+@$(MAKE) --no-print-directory install-built

# LuaRocks' two passes. A container may show far more cores than it has the memory to compile on.
in-parallel:
	+@$(MAKE) --no-print-directory -s $(if $(filter -j%,$(MAKEFLAGS)),,-j4) all

install-built:
	install -d $(call quote,$(DESTDIR)$(LIBDIR)/tocha)
	install -m 755 $(MODULE) $(call quote,$(DESTDIR)$(LIBDIR)/tocha)
	install -D -m 644 src/tocha.h $(call quote,$(DESTDIR)$(INCDIR)/tocha.h)
	cd lua && for file in $$(find tocha -name '*.lua'); do \
	  install -D -m 644 "$$file" $(call quote,$(DESTDIR)$(LUADIR))/"$$file" || exit; done

# A source rock is a zip of the rockspec and its archive. `luarocks pack` would want an address to fetch that from.
rock: needs-rock
	@mkdir -p $(BUILD)
	tar -czf $(BUILD)/tocha.tar.gz --transform 's,^,tocha/,' \
	  Makefile CHANGELOG.md LICENSE README.md cuda docs examples lua rockspec src tools types
	for file in rockspec/*.rockspec; do \
	  zip -q -j -FS $(BUILD)/$$(basename $$file .rockspec).src.rock $$file $(BUILD)/tocha.tar.gz || exit; done

rockspec:
	@tools/rockspec $(if $(URL),$(BUILD) $(call quote,$(URL)) $(call quote,$(TAG)),rockspec)

clean:
	rm -rf $(BUILD)

.PHONY: all check spec-modules demo test test-gpu test-sanitize test-threads bench bench-gpu lint format reference
.PHONY: bench-sweep bench-counts
.PHONY: gpu-check gpu-kit lua-headers install in-parallel install-built rock rockspec clean FORCE
.DELETE_ON_ERROR:

-include $(OBJECTS:.o=.d)
