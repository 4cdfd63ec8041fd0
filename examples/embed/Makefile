# Builds `embed`, which links Lua and nothing of tocha. tocha.h is looked for in the checkout or the rock around this
# folder, and then where the compiler looks; in a copy of the folder, set TOCHA_INCDIR.
here := $(dir $(lastword $(MAKEFILE_LIST)))
TOCHA_INCDIR ?= $(dir $(firstword $(wildcard $(here)../../src/tocha.h $(here)../../include/tocha.h)))
LUA_FLAGS ?= $(shell for name in lua5.4 lua5.5 lua; do pkg-config --cflags --libs $$name 2>/dev/null && exit; done; \
  echo -I/usr/include/lua5.4 -llua5.4)
CFLAGS ?= -O2 -Wall -Wextra

embed: $(here)main.c
	$(CC) -std=c99 $(CFLAGS) $(addprefix -I,$(TOCHA_INCDIR)) -o $@ $< $(LUA_FLAGS) $(LDFLAGS)
