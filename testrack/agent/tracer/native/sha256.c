// SHA-256, after FIPS 180-4. It is how bundles name their files.
#include <string.h>

#include "tracer.h"

enum { BLOCK = 64 };

static const U32 ROUND_CONSTANTS[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};
static const U32 FIRST_STATE[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                   0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};

static U32 rotated(U32 word, int bits) { return word >> bits | word << (32 - bits); }

static void absorb(U32 state[8], const uint8_t* block) {
  U32 w[64];
  for (int t = 0; t < 16; t++, block += 4) {
    w[t] = (U32)block[0] << 24 | (U32)block[1] << 16 | (U32)block[2] << 8 | block[3];
  }
  for (int t = 16; t < 64; t++) {
    w[t] = w[t - 16] + (rotated(w[t - 15], 7) ^ rotated(w[t - 15], 18) ^ w[t - 15] >> 3) + w[t - 7] +
           (rotated(w[t - 2], 17) ^ rotated(w[t - 2], 19) ^ w[t - 2] >> 10);
  }
  U32 a = state[0], b = state[1], c = state[2], d = state[3];
  U32 e = state[4], f = state[5], g = state[6], h = state[7];
  for (int t = 0; t < 64; t++) {
    U32 t1 = h + (rotated(e, 6) ^ rotated(e, 11) ^ rotated(e, 25)) + ((e & f) ^ (~e & g)) +
             ROUND_CONSTANTS[t] + w[t];
    U32 t2 = (rotated(a, 2) ^ rotated(a, 13) ^ rotated(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
  }
  const U32 mixed[8] = {a, b, c, d, e, f, g, h};
  for (int i = 0; i < 8; i++) state[i] += mixed[i];
}

void sha256(const void* data, size_t size, U32 digest[8]) {
  const uint8_t* bytes = (const uint8_t*)data;
  size_t rest = size % BLOCK;
  memcpy(digest, FIRST_STATE, sizeof FIRST_STATE);
  for (size_t done = 0; done < size - rest; done += BLOCK) absorb(digest, bytes + done);

  uint8_t last[2 * BLOCK] = {0};
  size_t end = rest < BLOCK - 8 ? BLOCK : 2 * BLOCK;
  memcpy(last, bytes + size - rest, rest);
  last[rest] = 0x80;
  for (size_t i = 0; i < 8; i++) last[end - 1 - i] = (uint8_t)((U64)size * 8 >> 8 * i);
  for (size_t done = 0; done < end; done += BLOCK) absorb(digest, last + done);
}
