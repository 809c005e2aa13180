// The distribution's rocRAND, as shipped, against generators written from their papers:
// Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011), and
// Marsaglia, "Xorshift RNGs" (2003).
#include <rocrand/rocrand.h>

#include <array>

#include "device.h"

namespace hiptest {
namespace {

std::vector<uint32_t> generate(rocrand_rng_type type, uint64_t seed, size_t count) {
  const Buffer<uint32_t> out(count);
  rocrand_generator generator{};
  EXPECT(rocrand_create_generator(&generator, type) == ROCRAND_STATUS_SUCCESS);
  EXPECT(rocrand_set_seed(generator, seed) == ROCRAND_STATUS_SUCCESS);
  EXPECT(rocrand_generate(generator, out.get(), count) == ROCRAND_STATUS_SUCCESS);
  std::vector<uint32_t> values = out.read();
  EXPECT(rocrand_destroy_generator(generator) == ROCRAND_STATUS_SUCCESS);
  return values;
}

using Counter = std::array<uint32_t, 4>;

Counter philox4x32(Counter x, uint64_t key) {
  auto key0 = static_cast<uint32_t>(key);
  auto key1 = static_cast<uint32_t>(key >> 32);
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xd2511f53} * x[0];
    const uint64_t second = uint64_t{0xcd9e8d57} * x[2];
    x = {static_cast<uint32_t>(second >> 32) ^ x[1] ^ key0, static_cast<uint32_t>(second),
         static_cast<uint32_t>(first >> 32) ^ x[3] ^ key1, static_cast<uint32_t>(first)};
    key0 += 0x9e3779b9;
    key1 += 0xbb67ae85;
  }
  return x;
}

using State = std::array<uint32_t, 5>;

State xorshift(const State& s) {
  const uint32_t t = s[0] ^ (s[0] >> 2);
  return {s[1], s[2], s[3], s[4], s[4] ^ (s[4] << 4) ^ t ^ (t << 1)};
}

/// A linear map over GF(2): row i is the image of the state that has only bit i set.
using Jump = std::array<State, 160>;

State leap(const Jump& jump, const State& state) {
  State image{};
  for (size_t bit = 0; bit < jump.size(); ++bit) {
    const uint32_t mask = -((state[bit / 32] >> (bit % 32)) & 1);
    for (size_t word = 0; word < image.size(); ++word) image[word] ^= jump[bit][word] & mask;
  }
  return image;
}

Jump jumpByPowerOfTwo(int exponent) {
  Jump jump{};
  for (size_t bit = 0; bit < jump.size(); ++bit) {
    jump[bit][bit / 32] = 1U << (bit % 32);
    jump[bit] = xorshift(jump[bit]);
  }
  for (int i = 0; i < exponent; ++i) {
    const Jump half = jump;
    for (State& row : jump) row = leap(half, row);
  }
  return jump;
}

}  // namespace

TEST_CASE(rocrand, philox) {
  // The known answer that the authors publish with their Random123 library.
  EXPECT((philox4x32({}, 0) == Counter{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  constexpr size_t kCount = 1500003;
  for (const uint64_t key : {0ULL, 0x299f31d0a4093822ULL}) {
    expectSame(generate(ROCRAND_RNG_PSEUDO_PHILOX4_32_10, key, kCount),
               tabulate(kCount, [&](uint32_t i) { return philox4x32({i / 4}, key)[i % 4]; }));
  }
}

// rocRAND deals its output out in turn from generators that start 2^67 steps apart.
TEST_CASE(rocrand, xorwow) {
  constexpr size_t kGenerators = 131072;
  constexpr uint32_t kRounds = 4;
  // The seed that leaves the paper's starting state as it is.
  constexpr uint64_t kNeutralSeed = 0xa03697cb2c7f967f;
  State start{123456789, 362436069, 521288629, 88675123, 5783321};
  const Jump jump = jumpByPowerOfTwo(67);
  std::vector<uint32_t> want(kGenerators * kRounds);
  for (size_t generator = 0; generator < kGenerators; ++generator) {
    State state = start;
    for (uint32_t round = 0; round < kRounds; ++round) {
      state = xorshift(state);
      want[(round * kGenerators) + generator] = state[4] + 6615241 + ((round + 1) * 362437);
    }
    start = leap(jump, start);
  }
  expectSame(generate(ROCRAND_RNG_PSEUDO_XORWOW, kNeutralSeed, want.size()), want);
}

}  // namespace hiptest
