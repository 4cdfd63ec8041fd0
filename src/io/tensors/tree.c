/* Encodes, decodes, validates and prunes a checkpoint's tree; tree.h has the format. */
#include "io/tensors/tree.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char digits[] = "0123456789abcdef";

/* By 2 * isnan + signbit. */
static const char *const special_names[] = {"inf", "-inf", "nan", "-nan"};

static tc_tree_node scalar_node(tc_scalar value) { return (tc_tree_node){.kind = TC_TREE_SCALAR, .scalar = value}; }

static tc_tree_node array_node(tc_tree_kind kind, json_t *items) {
  return (tc_tree_node){.kind = kind, .length = json_array_size(items), .items = items};
}

static tc_tree_node open_tagged(const char *tag, json_t *payload) {
  if (strcmp(tag, "table") == 0 && json_is_array(payload)) return array_node(TC_TREE_TABLE, payload);
  const char *text = json_string_value(payload);
  size_t length = json_string_length(payload);
  if (!text || strlen(text) != length) return (tc_tree_node){0};
  if (strcmp(tag, "tensor") == 0) return (tc_tree_node){.kind = TC_TREE_TENSOR, .text = text, .length = length};
  if (strcmp(tag, "bytes") == 0 && length % 2 == 0 && strspn(text, digits) == length)
    return (tc_tree_node){.kind = TC_TREE_BYTES, .text = text, .length = length / 2};
  for (int i = 0; i < 4 && strcmp(tag, "float") == 0; i++)
    if (strcmp(text, special_names[i]) == 0)
      return scalar_node(tc_real(copysign(i < 2 ? INFINITY : NAN, i % 2 ? -1 : 1)));
  return (tc_tree_node){0};
}

tc_tree_node tc_tree_open(json_t *value) {
  if (json_is_boolean(value)) return scalar_node(tc_boolean(json_is_true(value)));
  if (json_is_integer(value)) return scalar_node(tc_integer(json_integer_value(value)));
  if (json_is_real(value)) return scalar_node(tc_real(json_real_value(value)));
  if (json_is_array(value)) return array_node(TC_TREE_SEQUENCE, value);
  if (json_is_string(value))
    return (tc_tree_node){.kind = TC_TREE_TEXT, .text = json_string_value(value), .length = json_string_length(value)};
  if (json_object_size(value) != 1) return (tc_tree_node){0};
  void *only = json_object_iter(value);
  return open_tagged(json_object_iter_key(only), json_object_iter_value(only));
}

static int value_of_digit(char digit) { return digit <= '9' ? digit - '0' : digit - 'a' + 10; }

void tc_tree_bytes(const tc_tree_node *node, char *bytes) {
  for (size_t i = 0; i < node->length; i++)
    bytes[i] = (char)(value_of_digit(node->text[2 * i]) << 4 | value_of_digit(node->text[2 * i + 1]));
}

/* Takes over the payload. */
static json_t *tagged(const char *tag, json_t *payload) {
  json_t *value = json_object();
  if (json_object_set_new_nocheck(value, tag, payload) == 0) return value;
  json_decref(value);
  return NULL;
}

json_t *tc_tree_scalar(tc_scalar value) {
  if (value.kind == TC_KIND_BOOL) return json_boolean(value.integer);
  if (value.kind == TC_KIND_INTEGER) return json_integer(value.integer);
  if (isfinite(value.real)) return json_real(value.real);
  return tagged("float", json_string_nocheck(special_names[2 * !!isnan(value.real) + !!signbit(value.real)]));
}

json_t *tc_tree_string(const char *bytes, size_t length) {
  if (tc_is_utf8(bytes, length)) return json_stringn_nocheck(bytes, length);
  char *text = malloc(2 * length);
  if (!text) return NULL;
  for (size_t i = 0; i < length; i++) {
    text[2 * i] = digits[(uint8_t)bytes[i] >> 4];
    text[2 * i + 1] = digits[bytes[i] & 15];
  }
  json_t *value = tagged("bytes", json_stringn_nocheck(text, 2 * length));
  free(text);
  return value;
}

json_t *tc_tree_tensor(const char *name) { return tagged("tensor", json_string_nocheck(name)); }
json_t *tc_tree_table(void) { return tagged("table", json_array()); }

#define FAIL(in, format, ...) tc_fail_file((in)->call, (in)->path, "the checkpoint is damaged: " format, __VA_ARGS__)

static bool is_key(json_t *value) {
  tc_tree_node node = tc_tree_open(value);
  return node.kind == TC_TREE_SCALAR ? !isnan(tc_scalar_real(node.scalar))
                                     : node.kind == TC_TREE_TEXT || node.kind == TC_TREE_BYTES;
}

static bool check(const tc_input *in, json_t *value, json_t *unclaimed, int depth) {
  tc_tree_node node = tc_tree_open(value);
  if (node.kind == TC_TREE_INVALID) return FAIL(in, "it has a value that version %s lacks", TC_TREE_VERSION);
  if (node.kind == TC_TREE_TENSOR && json_object_del(unclaimed, node.text) != 0)
    return FAIL(in, "tensor \"%s\" is missing, or has two places", tc_quoted(node.text).s);
  if (node.items && depth == TC_DEEPEST_TREE) return FAIL(in, "tables nest more than %d deep", TC_DEEPEST_TREE);
  for (size_t i = 0; node.items && i < node.length; i++) {
    json_t *item = json_array_get(node.items, i);
    if (node.kind == TC_TREE_TABLE && (json_array_size(item) != 2 || !is_key(json_array_get(item, 0))))
      return FAIL(in, "item %zu of a table is not a key and a value", i + 1);
    if (!check(in, node.kind == TC_TREE_TABLE ? json_array_get(item, 1) : item, unclaimed, depth + 1)) return false;
  }
  return true;
}

bool tc_check_tree(const tc_input *in, json_t *tree, json_t *unclaimed) {
  return check(in, tree, unclaimed, 0) &&
         (json_object_size(unclaimed) == 0 ||
          FAIL(in, "tensor \"%s\" has no place in it", tc_quoted(json_object_iter_key(json_object_iter(unclaimed))).s));
}

static const char *name_of_pair(const json_t *pair) {
  tc_tree_node key = tc_tree_open(json_array_get(pair, 0));
  return key.kind == TC_TREE_TEXT && strlen(key.text) == key.length ? key.text : NULL;
}

bool tc_prune_tree(const tc_input *in, json_t *tree, const tc_request *request, json_t *tensors) {
  tc_tree_node node = tc_tree_open(tree);
  if (node.kind != TC_TREE_TABLE)
    return tc_fail_file(in->call, in->path, "the file holds one tensor or a sequence, and has no keys");
  json_t *offered = json_object();
  size_t kept = 0;
  for (size_t i = 0; i < node.length; i++) {
    json_t *pair = json_array_get(node.items, i);
    const char *name = name_of_pair(pair);
    if (name && json_object_set_new_nocheck(offered, name, json_null()) != 0) tc_fail_memory(in->call);
    if (name && tc_is_requested(request, name))
      json_array_set(node.items, kept++, pair);
    else
      check(in, json_array_get(pair, 1), tensors, 1);
  }
  for (size_t length = node.length; length > kept; length--) json_array_remove(node.items, length - 1);
  bool found = !in->call->failed && tc_check_keys(in, request, offered);
  json_decref(offered);
  return found;
}
