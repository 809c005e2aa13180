#pragma once

// A slow NVIDIA card in software, for the PTX that gfxrun writes. It is as strict as PTX allows: the threads of a warp
// run apart until they synchronise, and an access must be aligned and lie in memory that the card was given.

#include <array>
#include <cstdint>
#include <deque>
#include <span>
#include <string_view>
#include <vector>

namespace simulator {

// clang-format off
#define SIMULATOR_OPCODES(X)                                                                                          \
  X(mov) X(cvta) X(cvt) X(selp) X(setp) X(add) X(sub) X(mul) X(mad) X(div) X(rem) X(fma) X(abs) X(neg) X(min) X(max) \
  X(and) X(or) X(xor) X(not) X(shl) X(shr) X(shf) X(bfe) X(bfi) X(brev) X(clz) X(popc) X(prmt) X(dp4a) X(copysign)   \
  X(rcp) X(sqrt) X(rsqrt) X(ld) X(st) X(atom) X(red) X(fence) X(nanosleep) X(bra) X(brx) X(ret) X(exit)       \
  X(trap) X(bar) X(vote) X(shfl) X(mma)
#define SIMULATOR_MODIFIERS(X)                                                                                        \
  X(add) X(min) X(max) X(and) X(or) X(xor) X(inc) X(dec) X(exch) X(cas) X(global) X(shared) X(local) X(param) X(to)   \
  X(hi) X(wide) X(ftz) X(rm) X(rp) X(rni) X(rmi) X(rpi) X(rzi) X(l) X(clamp) X(f4e) X(warp) X(ballot) X(eq) X(ne) X(lt) X(le)     \
  X(gt) X(ge) X(equ) X(neu) X(ltu) X(leu) X(gtu) X(geu) X(nan) X(num)
#define SIMULATOR_NAME(name) name##_,
// clang-format on
enum class Opcode : uint8_t { SIMULATOR_OPCODES(SIMULATOR_NAME) };
enum class Modifier : uint8_t { SIMULATOR_MODIFIERS(SIMULATOR_NAME) };

struct Type {
  char kind = 'b';  ///< b, u, s, f, p for a predicate, or h for bf16.
  unsigned bits = 64;
  bool isPair = false;
};

/// The first registers. Constants have registers too, which start with their values.
enum Special : uint8_t { kTrue, kThreadId, kBlockId, kTimer = kBlockId + 3, kSpecials };

struct Instruction {
  Opcode opcode{};
  uint64_t modifiers = 0;
  std::vector<Type> types;
  uint32_t guard = kTrue;
  bool guardWants = true;
  std::vector<std::vector<uint32_t>> operands;  ///< Each is one register, a vector, or a base and an offset.

  [[nodiscard]] bool has(Modifier modifier) const { return (modifiers >> static_cast<unsigned>(modifier) & 1) != 0; }
};

inline constexpr uint64_t kSharedStart = 1024;

struct Program {
  /// Throws std::runtime_error on anything that it does not know.
  explicit Program(std::string_view text);

  std::vector<Instruction> code;
  std::vector<uint64_t> registers;
  std::deque<std::vector<uint8_t>> tables;
  size_t parameterBytes = 0;
  size_t localBytes = 0;
};

/// An instruction that only computes.
uint64_t compute(const Instruction& instruction, std::array<uint64_t, 4> sources);
uint64_t combine(const Instruction& atomic, uint64_t old, uint64_t first, uint64_t second);
uint64_t extend(Type type, uint64_t bits);
double toReal(Type type, uint64_t bits);
uint64_t fromReal(Type type, double value);

/// The driver's error code.
struct Fault {
  int code;
};

struct Mapping {
  uint64_t base = 0;
  uint64_t size = 0;
  uint8_t* bytes = nullptr;
};
/// Throws Fault if the card cannot reach the address.
Mapping mappingAt(uint64_t address);

struct Launch {
  const Program* program;
  std::array<unsigned, 3> blocks;
  unsigned threads;
  unsigned sharedBytes;
  std::vector<uint8_t> parameters;
};
/// Throws Fault.
void run(Launch launch);

}  // namespace simulator
