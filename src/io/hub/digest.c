/* See digest.h. */
#include "io/hub/digest.h"

#include "io/file.h"

#include <stdio.h>
#include <string.h>

enum { BLOCK = 64 };

static uint32_t rotate_right(uint32_t x, int bits) { return x >> bits | x << (32 - bits); }

static void read_words(uint32_t *w, const uint8_t *block) {
  for (int i = 0; i < 16; i++, block += 4) w[i] = (uint32_t)block[0] << 24 | block[1] << 16 | block[2] << 8 | block[3];
}

static void sha1_block(uint32_t *state, const uint8_t *block) {
  uint32_t w[80], a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
  read_words(w, block);
  for (int i = 0; i < 80; i++) {
    if (i >= 16) w[i] = rotate_right(w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16], 31);
    uint32_t next = rotate_right(a, 27) + e + w[i];
    if (i < 20)
      next += (d ^ (b & (c ^ d))) + 0x5a827999;
    else if (i >= 40 && i < 60)
      next += ((b & c) | (d & (b | c))) + 0x8f1bbcdc;
    else
      next += (b ^ c ^ d) + (i < 40 ? 0x6ed9eba1 : 0xca62c1d6);
    e = d, d = c, c = rotate_right(b, 2), b = a, a = next;
  }
  state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e;
}

static void sha256_block(uint32_t *state, const uint8_t *block) {
  /* The fractions of the cube roots of the first primes. */
  static const uint32_t k[64] = {
      0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
      0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
      0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
      0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
      0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
      0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
      0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
      0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};
  uint32_t w[64], a = state[0], b = state[1], c = state[2], d = state[3];
  uint32_t e = state[4], f = state[5], g = state[6], h = state[7];
  read_words(w, block);
  for (int i = 0; i < 64; i++) {
    if (i >= 16) {
      uint32_t x = w[i - 15], y = w[i - 2];
      w[i] = w[i - 16] + (rotate_right(x, 7) ^ rotate_right(x, 18) ^ x >> 3) + w[i - 7] +
             (rotate_right(y, 17) ^ rotate_right(y, 19) ^ y >> 10);
    }
    uint32_t t1 =
        h + (rotate_right(e, 6) ^ rotate_right(e, 11) ^ rotate_right(e, 25)) + (g ^ (e & (f ^ g))) + k[i] + w[i];
    uint32_t t2 = (rotate_right(a, 2) ^ rotate_right(a, 13) ^ rotate_right(a, 22)) + ((a & b) | (c & (a | b)));
    h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
  }
  state[0] += a, state[1] += b, state[2] += c, state[3] += d;
  state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

typedef struct hasher {
  void (*absorb)(uint32_t *state, const uint8_t *block);
  int words;
  uint32_t state[8];
  uint64_t size;
  uint8_t pending[BLOCK];
} hasher;

static const hasher fresh[] = {
    [TC_SHA1] = {.absorb = sha1_block,
                 .words = 5,
                 .state = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0}},
    [TC_SHA256] = {.absorb = sha256_block,
                   .words = 8,
                   .state = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab,
                             0x5be0cd19}},
};

static void feed(hasher *h, const uint8_t *bytes, size_t count) {
  while (count > 0) {
    size_t filled = h->size % BLOCK, taken = count < BLOCK - filled ? count : BLOCK - filled;
    memcpy(h->pending + filled, bytes, taken);
    bytes += taken, count -= taken, h->size += taken;
    if (h->size % BLOCK == 0) h->absorb(h->state, h->pending);
  }
}

/* The message ends with a 1 bit, zeros, and its length in bits. */
static void finish(hasher *h, char *hex) {
  uint64_t bits = h->size * 8;
  feed(h, &(uint8_t){0x80}, 1);
  while (h->size % BLOCK != BLOCK - 8) feed(h, &(uint8_t){0}, 1);
  for (int shift = 56; shift >= 0; shift -= 8) feed(h, &(uint8_t){(uint8_t)(bits >> shift)}, 1);
  for (int i = 0; i < h->words; i++, hex += 8) snprintf(hex, 9, "%08x", h->state[i]);
}

bool tc_digest_file(tc_call *c, const char *path, tc_digest kind, bool as_git_blob, char hex[65]) {
  tc_input in;
  if (!tc_input_open(&in, c, path)) return false;
  hasher h = fresh[kind];
  uint8_t piece[1 << 15];
  if (as_git_blob) feed(&h, piece, (size_t)snprintf((char *)piece, sizeof piece, "blob %lld", (long long)in.size) + 1);
  for (int64_t at = 0; at < in.size && !c->failed; at += sizeof piece) {
    size_t count = in.size - at < (int64_t)sizeof piece ? (size_t)(in.size - at) : sizeof piece;
    if (tc_input_read_at(&in, piece, count, at)) feed(&h, piece, count);
    if (c->state->interrupted(c->state)) tc_fail_as(c, TC_INTERRUPTED, "interrupted");
  }
  tc_input_close(&in);
  finish(&h, hex);
  return !c->failed;
}
