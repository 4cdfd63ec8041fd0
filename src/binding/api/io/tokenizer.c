/* The tokenizer that lua/tocha/text wraps. Ids here count from 1. */
#include "text/tokenizer.h"
#include "binding/api/api.h"
#include "binding/api/io/json.h"

#define TOKENIZER_METATABLE "tocha.tokenizer"

static int push_tokenizer(lua_State *L) {
  *(tc_tokenizer **)lua_newuserdatauv(L, sizeof(tc_tokenizer *), 0) = NULL;
  luaL_setmetatable(L, TOKENIZER_METATABLE);
  return 1;
}

/* Gives the tokenizer, the file's settings, and the model's largest id. */
static int read_tokenizer(tc_frame *f) {
  if (!tc_protect(f, push_tokenizer, NULL)) return 0;
  tc_tokenizer *t = *(tc_tokenizer **)lua_touserdata(f->L, -1) = tc_read_tokenizer(&f->call, f->arg[0].string);
  if (!t || !tc_return_json(f, tc_tokenizer_settings(t))) return 0;
  return 2 + tc_return_integer(f, tc_tokenizer_id_count(t));
}

static int finalize(lua_State *L) {
  tc_tokenizer **t = luaL_checkudata(L, 1, TOKENIZER_METATABLE);
  tc_free_tokenizer(*t);
  *t = NULL;
  return 0;
}

static tc_tokenizer *tokenizer_of(tc_frame *f) {
  tc_tokenizer **t = luaL_testudata(f->L, f->arg[0].index, TOKENIZER_METATABLE);
  return t && *t ? *t : tc_fail(&f->call, "the tokenizer has been collected");
}

static tc_span text_of(tc_frame *f, int i, const char *name) {
  tc_span text = TC_SPAN("");
  if (lua_type(f->L, f->arg[i].index) == LUA_TSTRING)
    text.at = lua_tolstring(f->L, f->arg[i].index, &text.size);
  else
    tc_fail_type(f, f->arg[i].index, name, "a string");
  return text;
}

static int push_ids(lua_State *L) {
  const tc_buffer *ids = lua_touserdata(L, 1);
  size_t count = ids->size / sizeof(int32_t);
  lua_createtable(L, count < INT_MAX ? (int)count : 0, 0);
  for (size_t i = 0; i < count; i++) {
    lua_pushinteger(L, ((const int32_t *)ids->at)[i] + 1);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  return 1;
}

/* The ids of an optional sequence, which lua/tocha/text has checked. */
static void append_sequence(tc_frame *f, int i, tc_buffer *ids) {
  int index = f->arg[i].index;
  lua_Integer count = index && lua_istable(f->L, index) ? (lua_Integer)lua_rawlen(f->L, index) : 0;
  for (lua_Integer item = 1; item <= count; item++) {
    lua_rawgeti(f->L, index, item);
    tc_append_id(&f->call, ids, (int32_t)(lua_tointeger(f->L, -1) - 1));
    lua_pop(f->L, 1);
  }
}

static int encode(tc_frame *f) {
  enum { TEXT = 1, BEFORE, AFTER, SPLIT_SPECIAL_TOKENS, CONTINUES };
  tc_tokenizer *t = tokenizer_of(f);
  tc_span text = text_of(f, TEXT, "text");
  tc_encode_options options = {.split_special_tokens = f->arg[SPLIT_SPECIAL_TOKENS].flag,
                               .continues = f->arg[CONTINUES].flag};
  tc_buffer ids = {0};
  append_sequence(f, BEFORE, &ids);
  if (!f->call.failed) tc_encode_text(&f->call, t, text, options, &ids);
  append_sequence(f, AFTER, &ids);
  int results = tc_protect(f, push_ids, &ids);
  tc_buffer_free(&ids);
  return results;
}

static int token_to_id(tc_frame *f) {
  const tc_tokenizer *t = tokenizer_of(f);
  int32_t id = t ? tc_tokenizer_id(t, text_of(f, 1, "token")) : -1;
  return id < 0 ? 0 : tc_return_integer(f, id + 1);
}

static int id_to_token(tc_frame *f) {
  const tc_tokenizer *t = tokenizer_of(f);
  tc_span token = t ? tc_tokenizer_token(t, f->arg[1].integer - 1) : (tc_span){0};
  return token.at ? tc_return_string(f, token.at, token.size) : 0;
}

void tc_open_tokenizers(lua_State *L, tc_module *module, const tc_tables *tables) {
  static const tc_function functions[] = {{"read_tokenizer", "_path:string -> values", read_tokenizer, 0}, {0}};
  static const tc_function methods[] = {
      {"encode", "_self:any _text:any _before:list? _after:list? _split:boolean? _continues:boolean? -> ids", encode,
       0},
      {"token_to_id", "_self:any _token:any -> id", token_to_id, 0},
      {"id_to_token", "_self:any _id:integer -> token", id_to_token, 0},
      {0},
  };
  tc_register(L, module, functions, tables->core, 0);
  luaL_newmetatable(L, TOKENIZER_METATABLE);
  TC_SET_FIELD(L, "__gc", cfunction, finalize);
  lua_newtable(L);
  tc_register(L, module, methods, lua_gettop(L), 0);
  lua_setfield(L, -2, "__index");
  lua_pop(L, 1);
}
