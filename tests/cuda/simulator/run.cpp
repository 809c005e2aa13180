#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <list>

#include "cuda/simulator/ptx.h"

namespace simulator {
namespace {

using enum Opcode;
using M = Modifier;

constexpr unsigned kWarpSize = 32;
constexpr uint64_t kSharedWindow = uint64_t{1} << 60;
constexpr uint64_t kLocalWindow = uint64_t{1} << 61;
constexpr uint8_t kGarbageByte = 0xa5;

enum class State : uint8_t { Running, AwaitsWarp, AwaitsBlock, Ended };

struct Thread {
  std::vector<uint64_t> registers;
  std::vector<uint8_t> local;
  size_t pc = 0;
  State state = State::Running;
};

class Block {
 public:
  Block(Launch& launch, uint64_t index)
      : launch_(launch),
        shared_(launch.sharedBytes, kGarbageByte),
        threads_(launch.threads, {launch.program->registers, std::vector(launch.program->localBytes, kGarbageByte)}) {
    for (unsigned id = 0; id < launch.threads; ++id) {
      std::vector<uint64_t>& registers = threads_[id].registers;
      registers[kThreadId] = id;
      registers[kBlockId] = index % launch.blocks[0];
      registers[kBlockId + 1] = index / launch.blocks[0] % launch.blocks[1];
      registers[kBlockId + 2] = index / launch.blocks[0] / launch.blocks[1];
    }
  }

  /// Gives each thread a turn. Returns whether all have ended.
  bool advance() {
    constexpr unsigned kTurn = 2000;
    mapping_ = {};
    const uint64_t now = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
    for (size_t first = 0; first < threads_.size(); first += kWarpSize) {
      const auto warp = std::span(threads_).subspan(first, kWarpSize);
      for (Thread& thread : warp) {
        thread.registers[kTimer] = now;
        for (unsigned turn = 0; turn < kTurn && thread.state == State::Running; ++turn) step(thread);
      }
      if (std::ranges::count(warp, State::Running, &Thread::state) == 0) meet(warp);
    }
    const auto count = [&](State state) { return std::ranges::count(threads_, state, &Thread::state); };
    if (count(State::Running) != 0 || count(State::AwaitsWarp) != 0) return false;
    for (Thread& thread : threads_) thread.state = thread.state == State::Ended ? State::Ended : State::Running;
    return count(State::Running) == 0;
  }

 private:
  uint8_t* locate(Thread& thread, const Instruction& i, const std::vector<uint32_t>& operand, size_t bytes) {
    const uint64_t address = thread.registers[operand[0]] + (operand.size() > 1 ? thread.registers[operand[1]] : 0);
    const auto inside = [&](std::span<uint8_t> memory, uint64_t offset) {
      if (offset % bytes == 0 && offset < memory.size() && bytes <= memory.size() - offset) return &memory[offset];
      std::fprintf(stderr, "simulator: %zu bytes at offset %#lx of %zu\n", bytes, offset, memory.size());
      throw Fault{offset % bytes != 0 ? 716 : 700};
    };
    const bool generic = !i.has(M::global_);
    if (i.has(M::param_)) return inside(launch_.parameters, address);
    if (i.has(M::local_)) return inside(thread.local, address);
    if (i.has(M::shared_)) return inside(shared_, static_cast<uint32_t>(address) - kSharedStart);
    if (generic && address >> 32 == kSharedWindow >> 32) return inside(shared_, address - kSharedWindow - kSharedStart);
    if (generic && address >> 32 == kLocalWindow >> 32) return inside(thread.local, address - kLocalWindow);
    if (address - mapping_.base >= mapping_.size) mapping_ = mappingAt(address);
    return inside({mapping_.bytes, mapping_.size}, address - mapping_.base);
  }

  template <typename Word>
  static uint64_t update(uint8_t* place, const Instruction& i, uint64_t first, uint64_t second) {
    const std::atomic_ref word(*reinterpret_cast<Word*>(place));
    Word old = word.load();
    while (!word.compare_exchange_weak(old, combine(i, old, first, second))) continue;
    return old;
  }

  void access(Thread& thread, const Instruction& i) {
    std::vector<uint64_t>& r = thread.registers;
    const size_t bytes = i.types[0].bits / 8;
    const size_t address = i.opcode == st_ || i.opcode == red_ ? 0 : 1;
    const std::vector<uint32_t>& data = i.operands[1 - address];
    uint8_t* place = locate(thread, i, i.operands[address], bytes * data.size());
    if (i.opcode == atom_ || i.opcode == red_) {
      const auto old = (bytes == 4 ? update<uint32_t> : update<uint64_t>)(place, i, r[i.operands[address + 1][0]],
                                                                          r[i.operands.back()[0]]);
      if (i.opcode == atom_) r[data[0]] = old;
      return;
    }
    for (const uint32_t index : data) {
      if (i.opcode == st_) {
        std::memcpy(place, &r[index], bytes);
      } else {
        std::memcpy(&r[index], place, bytes);
        r[index] = extend(i.types[0], r[index]);
      }
      place += bytes;
    }
  }

  /// Also packs and unpacks vectors.
  static void move(std::vector<uint64_t>& r, const Instruction& i) {
    const auto partOf = [&](unsigned side) {
      return Type{'b', i.types[0].bits / static_cast<unsigned>(i.operands[side].size())};
    };
    uint64_t whole = 0;
    for (size_t part = 0; part < i.operands[1].size(); ++part)
      whole |= extend(partOf(1), r[i.operands[1][part]]) << part * partOf(1).bits;
    for (size_t part = 0; part < i.operands[0].size(); ++part)
      r[i.operands[0][part]] = extend(partOf(0), whole >> part * partOf(0).bits);
  }

  void step(Thread& thread) {
    const Instruction& i = launch_.program->code.at(thread.pc++);
    std::vector<uint64_t>& r = thread.registers;
    if (((r[i.guard] & 1) != 0) != i.guardWants) return;
    std::array<uint64_t, 4> sources{};
    for (size_t index = 1; index < i.operands.size(); ++index) sources[index - 1] = r[i.operands[index][0]];
    switch (i.opcode) {
      case mov_: return move(r, i);
      case ld_:
      case st_:
      case atom_:
      case red_: return access(thread, i);
      case fence_:
      case nanosleep_: break;
      case bra_: thread.pc = r[i.operands[0][0]]; break;
      case brx_: thread.pc = r[i.operands[1].at(static_cast<uint32_t>(r[i.operands[0][0]]))]; break;
      case ret_:
      case exit_: thread.state = State::Ended; break;
      case trap_: throw Fault{719};
      case bar_: thread.state = i.has(M::warp_) ? State::AwaitsWarp : State::AwaitsBlock; break;
      case vote_:
      case shfl_:
      case mma_: thread.state = State::AwaitsWarp; break;
      case cvta_:
        r[i.operands[0][0]] = sources[0] ^ (i.has(M::shared_) ? kSharedWindow : i.has(M::local_) ? kLocalWindow : 0);
        break;
      default: r[i.operands[0][0]] = compute(i, sources);
    }
  }

  /// Element `part` of D in a thread, for the shapes whose depth is four or eight words.
  static uint64_t multiply(std::span<Thread> warp, const Instruction& i, unsigned lane, unsigned part) {
    const uint64_t start = warp[lane].registers[i.operands[3][part]];
    const bool isInteger = i.types[0].kind == 's';
    double sum = 0;
    for (unsigned bit = 0; bit < 128 * i.operands[2].size(); bit += i.types[1].bits) {
      const unsigned holder = bit / 32 % 4;
      const uint64_t a = warp[lane / 4 * 4 + holder].registers[i.operands[1][bit / 128 * 2 + part / 2]] >> bit % 32;
      const uint64_t b = warp[(lane % 4 * 2 + part % 2) * 4 + holder].registers[i.operands[2][bit / 128]] >> bit % 32;
      sum += isInteger ? static_cast<int32_t>(extend(i.types[1], a) * extend(i.types[2], b))
                       : toReal(i.types[1], a) * toReal(i.types[2], b);
    }
    return isInteger ? start + static_cast<int64_t>(sum) : fromReal(i.types[0], toReal(i.types[0], start) + sum);
  }

  void meet(std::span<Thread> warp) const {
    if (std::ranges::count(warp, State::AwaitsWarp, &Thread::state) == 0) return;
    if (std::ranges::count(warp, warp[0].pc, &Thread::pc) != kWarpSize) throw Fault{715};
    const Instruction& i = launch_.program->code[warp[0].pc - 1];
    for (Thread& thread : warp) thread.state = State::Running;
    if (i.opcode == bar_) return;
    const auto source = [&](uint64_t lane, unsigned operand) {
      return warp[lane % kWarpSize].registers[i.operands[operand][0]];
    };
    uint64_t votes = 0;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) votes |= (source(lane, 1) & 1) << lane;
    std::array<std::array<uint64_t, 4>, kWarpSize> results{};
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      if (i.opcode == vote_) results[lane][0] = i.has(M::ballot_) ? votes : std::min<uint64_t>(votes, 1);
      if (i.opcode == shfl_) results[lane][0] = source(source(lane, 2), 1);
      for (unsigned part = 0; i.opcode == mma_ && part < 4; ++part) results[lane][part] = multiply(warp, i, lane, part);
    }
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      for (size_t part = 0; part < i.operands[0].size(); ++part)
        warp[lane].registers[i.operands[0][part]] = results[lane][part];
    }
  }

  Launch& launch_;
  std::vector<uint8_t> shared_;
  std::vector<Thread> threads_;
  Mapping mapping_;
};

}  // namespace

void run(Launch launch) {
  constexpr size_t kResidentBlocks = 8;
  const uint64_t count = uint64_t{launch.blocks[0]} * launch.blocks[1] * launch.blocks[2];
  std::list<Block> resident;
  for (uint64_t next = 0; next < count || !resident.empty();) {
    while (next < count && resident.size() < kResidentBlocks) resident.emplace_back(launch, next++);
    resident.remove_if([](Block& block) { return block.advance(); });
  }
}

}  // namespace simulator
