// Each step is written once as a plain loop, and compiled for every vector instruction set.

#include "engine/cpu/interpret/steps.h"

#include <array>
#include <bit>
#include <cstring>

#include "ir/core/evaluate.h"

namespace gfxrun::engine {
namespace {

using abi::WaveContext;
using ir::Op;

template <typename T>
[[gnu::always_inline]] inline T* at(std::byte* frame, uint32_t offset) {
  using Aliasing [[gnu::may_alias]] = T;
  return reinterpret_cast<Aliasing*>(frame + offset);
}

template <unsigned Lanes, typename Visit>
[[gnu::always_inline]] inline void eachLane(Visit visit) {
  if constexpr (Lanes == 1) {
    visit(0);
  } else {
#pragma clang loop vectorize(assume_safety) vectorize_width(16) interleave_count(2)
    for (unsigned lane = 0; lane < Lanes; ++lane) [[clang::always_inline]]
      visit(lane);
  }
}

// A body's run() returns how many steps to go on by.

template <Op O, typename U, unsigned Lanes>
struct LaneWise {
  [[gnu::always_inline]] static int64_t run(const Step& step, std::byte* frame, WaveContext* /*wave*/) {
    const auto* a = at<ir::OperandOf<O, U, 0>>(frame, step.a);
    const auto* b = at<ir::OperandOf<O, U, 1>>(frame, step.b);
    const auto* c = at<ir::OperandOf<O, U, 2>>(frame, step.c);
    auto* result = at<decltype(ir::evaluate<O, U>(*a, *b, *c))>(frame, step.result);
    eachLane<Lanes>([=](unsigned lane) { result[lane] = ir::evaluate<O, U>(a[lane], b[lane], c[lane]); });
    return 1;
  }
};

template <StepKind Kind, unsigned Lanes>
struct Other {
  using Words = uint32_t __attribute__((ext_vector_type(Lanes), aligned(64)));
  using Flags = bool __attribute__((ext_vector_type(Lanes)));
  using Bits = std::conditional_t<Lanes == 32, uint32_t, uint64_t>;

  [[gnu::always_inline]] static int64_t run(const Step& step, std::byte* frame, WaveContext* wave) {
    using enum StepKind;
    auto* result = at<uint32_t>(frame, step.result);
    auto* wideResult = at<uint64_t>(frame, step.result);
    const auto* a = at<uint32_t>(frame, step.a);
    const auto* wideA = at<uint64_t>(frame, step.a);
    const auto* b = at<uint32_t>(frame, step.b);
    switch (Kind) {
      case CopyScalar: *wideResult = *wideA; break;
      case CopyLanes32: std::memcpy(result, a, 4 * Lanes); break;
      case CopyLanes64: std::memcpy(result, a, 8 * Lanes); break;
      case Splat32: eachLane<Lanes>([result, value = *a](unsigned lane) { result[lane] = value; }); break;
      case Splat64: eachLane<Lanes>([wideResult, value = *wideA](unsigned lane) { wideResult[lane] = value; }); break;
      case Ballot:
        *wideResult = __builtin_bit_cast(Bits, __builtin_convertvector(*reinterpret_cast<const Words*>(a), Flags));
        break;
      case ToMask:
        eachLane<32>([result, bits = a[0]](unsigned lane) { result[lane] = 0 - (bits >> lane & 1); });
        if (Lanes == 64)
          eachLane<32>([result, bits = a[1]](unsigned lane) { result[32 + lane] = 0 - (bits >> lane & 1); });
        break;
      case ReadLane: *result = a[*b % Lanes]; break;
      case ReadFirstLane: *result = a[std::countr_zero(*at<uint64_t>(frame, step.b)) % Lanes]; break;
      case Permute: eachLane<Lanes>([=](unsigned lane) { result[lane] = a[b[lane] % Lanes]; }); break;
      case Input: *wideResult = wave->valueOf(static_cast<ir::Input>(step.imm)); break;
      case Kernarg: std::memcpy(result, wave->kernargs + step.imm, 4); break;
      case LocalId: std::memcpy(result, wave->items->localIds[step.imm].data(), 4 * Lanes); break;
      case SetBuffer:
        wave->bufferBase = *wideA;
        wave->bufferLimit = *b;
        break;
      case Access:
        wave->access(wave, ir::MemoryAccess::decode(step.imm), std::bit_cast<abi::AccessSite>((&step)[1].imm), *wideA,
                     b, result);
        return 2;
      case Library: wave->library(ir::LibraryCall::decode(step.imm), Lanes, a, result); break;
      case Service:
        if (const auto service = static_cast<ir::Service>(step.imm);
            service != ir::Service::Yield || --wave->yieldCountdown == 0) {
          *wideResult = wave->service(wave, service, *wideA, step.c);
        }
        break;
      case Jump: return static_cast<int64_t>(step.imm);
      case JumpIf:
      case JumpUnless: return (*a != 0) == (Kind == JumpIf) ? static_cast<int64_t>(step.imm) : 1;
      case Trap: wave->trap(wave, static_cast<ir::TrapKind>(step.imm), step.c); break;
      case Return: break;
    }
    return 1;
  }
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a name and attributes.
#define GFXRUN_HANDLER(name, ...)                                                \
  template <typename Body>                                                       \
  __VA_ARGS__ void name(const Step* step, std::byte* frame, WaveContext* wave) { \
    step += Body::run(*step, frame, wave);                                       \
    [[clang::musttail]] return step->handler(step, frame, wave);                 \
  }
// NOLINTEND(bugprone-macro-parentheses)
GFXRUN_HANDLER(onSse2)
GFXRUN_HANDLER(onAvx2, [[gnu::target("arch=x86-64-v3")]])
GFXRUN_HANDLER(onAvx512, [[gnu::target("arch=x86-64-v4"), clang::min_vector_width(512)]])

template <typename Body>
Handler handlerOn(abi::HostIsa isa) {
  return isa == abi::HostIsa::Sse2 ? onSse2<Body> : isa == abi::HostIsa::Avx2 ? onAvx2<Body> : onAvx512<Body>;
}

template <Op O, typename U>
Handler handlerOfWidth(abi::HostIsa isa, unsigned lanes) {
  if (lanes == 1) return isa == abi::HostIsa::Sse2 ? onSse2<LaneWise<O, U, 1>> : onAvx2<LaneWise<O, U, 1>>;
  return lanes == 32 ? handlerOn<LaneWise<O, U, 32>>(isa) : handlerOn<LaneWise<O, U, 64>>(isa);
}

template <Op O>
Handler handlerOfOp(abi::HostIsa isa, unsigned lanes, bool wide) {
  if constexpr (ir::isGeneric(O)) {
    if (wide) return handlerOfWidth<O, uint64_t>(isa, lanes);
  }
  return handlerOfWidth<O, uint32_t>(isa, lanes);
}

template <unsigned Lanes, size_t... Kinds>
Handler handlerOfKind(abi::HostIsa isa, StepKind kind, std::index_sequence<Kinds...> /*kinds*/) {
  constexpr std::array kChoosers{&handlerOn<Other<static_cast<StepKind>(Kinds), Lanes>>...};
  return kChoosers[static_cast<size_t>(kind)](isa);
}

}  // namespace

Handler laneWiseHandler(abi::HostIsa isa, unsigned lanes, Op op, bool wide) {
  constexpr std::array kChoosers{
#define GFXRUN_CHOOSER(name, kind, signature) &handlerOfOp<Op::name>,
      GFXRUN_LANE_WISE_OPS(GFXRUN_CHOOSER)
#undef GFXRUN_CHOOSER
  };
  return kChoosers.at(static_cast<size_t>(op))(isa, lanes, wide);
}

Handler stepHandler(abi::HostIsa isa, unsigned waveSize, StepKind kind) {
  if (kind == StepKind::Return) return [](const Step*, std::byte*, WaveContext*) {};
  constexpr auto kKinds = std::make_index_sequence<static_cast<size_t>(StepKind::Return)>();
  return waveSize == 32 ? handlerOfKind<32>(isa, kind, kKinds) : handlerOfKind<64>(isa, kind, kKinds);
}

}  // namespace gfxrun::engine
