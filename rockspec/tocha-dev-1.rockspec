rockspec_format = "3.0"
package = "tocha"
version = "dev-1"

-- `luarocks make` builds from the checkout, `make rock` packs an archive, and `make rockspec URL=...` names an address.
source = { url = "tocha.tar.gz" }

description = {
  summary = "Tensors, gradients and neural networks, on the CPU and on CUDA GPUs",
  detailed = [[
    PyTorch's names and results, with positions counted from 1. One build serves every machine:
    CUDA is loaded when a GPU is first asked for, and is not needed to build.]],
  license = "MIT",
  labels = { "math", "machine-learning", "cuda" },
}

supported_platforms = { "linux" }
dependencies = { "lua >= 5.4, < 5.6" }

external_dependencies = {
  JANSSON = { header = "jansson.h", library = "jansson" },
  JPEG = { header = "jpeglib.h", library = "jpeg" },
  PCRE2 = { header = "pcre2.h", library = "pcre2-8" },
  PNG = { header = "png.h", library = "png" },
  UTF8PROC = { header = "utf8proc.h", library = "utf8proc" },
  ZIP = { header = "zip.h", library = "zip" },
  ZLIB = { header = "zlib.h", library = "z" },
  -- It has several names, so the Makefile looks for it.
  OPENBLAS = {},
}

build = {
  type = "make",
  build_target = "in-parallel",
  install_target = "install-built",
  variables = { BUILD = "build/rock", LUA_INCDIR = "$(LUA_INCDIR)" },
  build_variables = {
    CFLAGS = "$(CFLAGS)",
    LIBFLAG = "$(LIBFLAG) $(LDFLAGS)",
    JANSSON_INCDIR = "$(JANSSON_INCDIR)",
    JANSSON_LIBDIR = "$(JANSSON_LIBDIR)",
    JPEG_INCDIR = "$(JPEG_INCDIR)",
    JPEG_LIBDIR = "$(JPEG_LIBDIR)",
    PCRE2_INCDIR = "$(PCRE2_INCDIR)",
    PCRE2_LIBDIR = "$(PCRE2_LIBDIR)",
    PNG_INCDIR = "$(PNG_INCDIR)",
    PNG_LIBDIR = "$(PNG_LIBDIR)",
    UTF8PROC_INCDIR = "$(UTF8PROC_INCDIR)",
    UTF8PROC_LIBDIR = "$(UTF8PROC_LIBDIR)",
    ZIP_INCDIR = "$(ZIP_INCDIR)",
    ZIP_LIBDIR = "$(ZIP_LIBDIR)",
    ZLIB_INCDIR = "$(ZLIB_INCDIR)",
    ZLIB_LIBDIR = "$(ZLIB_LIBDIR)",
    OPENBLAS_LIBDIR = "$(OPENBLAS_LIBDIR)",
  },
  install_variables = { LIBDIR = "$(LIBDIR)", LUADIR = "$(LUADIR)", INCDIR = "$(PREFIX)/include" },
  copy_directories = { "docs", "examples", "types" },
}
