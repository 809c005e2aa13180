// Every kind of access, lane by lane. The interpreter always comes here, and compiled code when its short ways fail.

#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "engine/cpu/runtime/atomics.h"
#include "engine/cpu/schedule/wave.h"

namespace gfxrun::engine {
namespace {

using ir::Op;
using ir::Space;

constexpr uint64_t kPageSize = 4096;

// Linux tells what a page of the host's allows, where touching it would raise a signal.
bool isReadable(uint64_t page) {
  char probe = 0;
  const iovec local{&probe, 1};
  const iovec remote{reinterpret_cast<void*>(page), 1};
  return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == 1;
}

/// Has Linux add zero to the page's first word, atomically, so that no other thread's store is lost.
bool isWritable(uint64_t page) {
  uint32_t unused = 0;
  return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, page,
                 FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0xabc)) >= 0;
}

/// `Bytes` is the size of the access if that is below a word, else 4.
template <Op Kind, unsigned Bytes>
class Accessor {
 public:
  Accessor(Wave& wave, ir::MemoryAccess access, abi::AccessSite site, uint32_t* data)
      : wave_(wave),
        access_(access),
        site_(site),
        data_(data),
        waveSize_(wave.group.layout->waveSize),
        stride_(site.perLane ? waveSize_ : 1),
        words_(Bytes < 4 ? 1 : access.words()),
        range_(wave.ranges[site.range]) {}

  void run(uint64_t mask, const void* addresses) {
    const auto* wide = static_cast<const uint64_t*>(addresses);
    const auto* narrow = static_cast<const uint32_t*>(addresses);
    const int64_t offset = access_.offset;
    if constexpr (Bytes == 4) {
      if (words_ == 1 && site_.perLane && mask != 0 &&
          (Kind == Op::Atomic ? addsAtOnce(mask, addresses) : movesAtOnce(mask, addresses)))
        return;
    }
    if constexpr (Kind == Op::Load && Bytes == 4) {
      if (site_.polls) return poll(mask, wide);
    }
    if (Kind == Op::Atomic && access_.space == Space::Global) {
      // A locked instruction waits for its cache line alone, so all the lines are asked for first.
      eachLane(mask, [&](unsigned lane) { asm volatile("prefetchw (%0)" ::"r"(wide[lane] + offset)); });
    }
    switch (access_.space) {
      case Space::Global: return eachLane(mask, [&](unsigned lane) { global(lane, wide[lane] + offset, words_); });
      case Space::Flat: return eachLane(mask, [&](unsigned lane) { flat(lane, wide[lane] + offset); });
      case Space::Buffer: return eachLane(mask, [&](unsigned lane) { buffer(lane, narrow[lane] + offset); });
      case Space::Lds: return eachLane(mask, [&](unsigned lane) { lds(lane, narrow[lane] + offset); });
      case Space::Scratch: return eachLane(mask, [&](unsigned lane) { scratch(lane, narrow[lane] + offset); });
      case Space::Registers: return passedRegister();
      case Space::Watch: return;
    }
  }

 private:
  /// Stores take their lanes in order. So whoever sees a later lane's new bytes first, sees the earlier lanes' too.
  void poll(uint64_t mask, const uint64_t* addresses) {
    while (mask != 0) {
      const unsigned lane = std::bit_width(mask) - 1;
      mask ^= uint64_t{1} << lane;
      const uint64_t address = addresses[lane] + access_.offset;
      access_.space == Space::Flat ? flat(lane, address) : global(lane, address, words_);
    }
  }

  void passedRegister() {
    uint32_t* place = wave_.registers + size_t{waveSize_} * access_.offset;
    Kind == Op::Load ? std::copy_n(place, stride_, data_) : std::copy_n(data_, stride_, place);
  }

  /// Whether each lane's address lies `step` bytes after the one before.
  template <typename Address>
  [[nodiscard]] bool areEvenlySpaced(const Address* addresses, Address step) const {
    Address differences = 0;
    for (unsigned lane = 1; lane < waveSize_; ++lane) differences |= addresses[lane] - addresses[lane - 1] - step;
    return differences == 0;
  }

  [[nodiscard]] bool isWholeWave(uint64_t mask) const { return mask == ~uint64_t{0} >> (64 - waveSize_); }
  [[nodiscard]] bool isKnownRange(uint64_t address, unsigned bytes) const {
    return address >= range_.first && address <= range_.end - bytes;
  }

  /// The commonest access of all: a whole wave's words, end to end.
  bool movesAtOnce(uint64_t mask, const void* addresses) {
    if (!isWholeWave(mask)) return false;
    const auto* wide = static_cast<const uint64_t*>(addresses);
    const auto* narrow = static_cast<const uint32_t*>(addresses);
    const unsigned bytes = 4 * waveSize_;
    std::byte* place = nullptr;
    if (access_.space == Space::Global && isKnownRange(wide[0] + access_.offset, bytes) &&
        areEvenlySpaced<uint64_t>(wide, 4)) {
      place = reinterpret_cast<std::byte*>(wide[0] + access_.offset);
    } else if (const uint32_t start = narrow[0] + access_.offset; access_.space == Space::Lds &&
                                                                  uint64_t{start} + bytes <= wave_.ldsSize &&
                                                                  areEvenlySpaced<uint32_t>(narrow, 4)) {
      place = wave_.lds + start;
    } else if (access_.space == Space::Scratch && start % 4 == 0 && start < wave_.input(ir::Input::ScratchSize) &&
               areEvenlySpaced<uint32_t>(narrow, 0)) {
      place = wave_.scratch + size_t{start} * waveSize_;
    } else {
      return false;
    }
    if constexpr (Kind == Op::Load) {
      std::memcpy(data_, place, bytes);
    } else {
      std::memcpy(place, data_, bytes);
    }
    return true;
  }

  /// Counters: additions in LDS need no lock, and a wave's additions to one global word need only one.
  bool addsAtOnce(uint64_t mask, const void* addresses) {
    if (access_.atomic != ir::AtomicOp::Add) return false;
    if (access_.space == Space::Lds) {
      std::byte* const memory = wave_.lds;
      const uint64_t size = wave_.ldsSize;
      // The copies stay in registers, where members would be read again after each store.
      const auto add = [memory, size, addresses, shift = access_.offset, data = data_](unsigned lane) {
        const uint32_t offset = static_cast<const uint32_t*>(addresses)[lane] + shift;
        uint32_t old = 0;
        if (offset + uint64_t{4} <= size) [[likely]] {
          std::memcpy(&old, memory + offset, sizeof old);
          const uint32_t sum = old + data[lane];
          std::memcpy(memory + offset, &sum, sizeof sum);
        }
        data[lane] = old;
      };
      if (isWholeWave(mask)) {
#pragma unroll 8
        for (unsigned lane = 0, lanes = waveSize_; lane < lanes; ++lane) add(lane);
      } else {
        eachLane(mask, add);
      }
      return true;
    }
    const auto* wide = static_cast<const uint64_t*>(addresses);
    if (access_.space != Space::Global || !isKnownRange(wide[0] + access_.offset, 4) ||
        !areEvenlySpaced<uint64_t>(wide, 0))
      return false;
    uint32_t total = 0;
    eachLane(mask, [&](unsigned lane) { total += std::exchange(data_[lane], total); });
    const auto old = static_cast<uint32_t>(
        applyAtomic(access_, reinterpret_cast<std::byte*>(wide[0] + access_.offset), total, 0, true));
    eachLane(mask, [&](unsigned lane) { data_[lane] += old; });
    return true;
  }

  template <typename Visit>
  [[gnu::always_inline]] void eachLane(uint64_t mask, Visit visit) {
    firstLane_ = site_.perLane || mask == 0 ? 0 : std::countr_zero(mask);
    if (!site_.perLane && mask != 0) mask = 1;
    for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
  }

  [[nodiscard]] uint32_t& word(unsigned lane, unsigned index) const { return data_[index * stride_ + lane]; }
  [[nodiscard]] uint64_t operand(unsigned lane, unsigned first) const {
    return word(lane, first) | (words_ == 2 ? uint64_t{word(lane, first + 1)} << 32 : 0);
  }

  /// In one instruction, since programs publish values of 8 and 16 bytes to other groups without an atomic.
  template <unsigned Words>
  [[gnu::always_inline]] void transferWhole(unsigned lane, std::byte* place) {
    using Whole [[gnu::vector_size(4 * Words), gnu::aligned(1), gnu::may_alias]] = uint32_t;
    auto* memory = reinterpret_cast<volatile Whole*>(place);
    Whole whole{};
    if constexpr (Kind == Op::Store) {
      for (unsigned index = 0; index < Words; ++index) whole[index] = word(lane, index);
      *memory = whole;
    } else {
      whole = *memory;
      for (unsigned index = 0; index < Words; ++index) word(lane, index) = whole[index];
    }
  }

  /// Moves the first `words` words. A load gives zero for the rest.
  [[gnu::always_inline]] void transfer(unsigned lane, std::byte* place, unsigned words, bool shared) {
    if constexpr (Kind == Op::Atomic) {
      const uint64_t second = ir::takesTwoValues(access_.atomic) ? operand(lane, words_) : 0;
      const uint64_t old = words == words_ ? applyAtomic(access_, place, operand(lane, 0), second, shared) : 0;
      for (unsigned index = 0; index < words_; ++index) word(lane, index) = old >> 32 * index;
    } else if (words == 2 && words_ == 2) {
      transferWhole<2>(lane, place);
    } else if (words == 4 && words_ == 4) {
      transferWhole<4>(lane, place);
    } else if constexpr (Kind == Op::Store) {
      for (unsigned index = 0; index < words; ++index) std::memcpy(place + 4 * index, &word(lane, index), Bytes);
    } else {
      for (unsigned index = 0; index < words_; ++index) {
        uint32_t value = 0;
        if (index < words) std::memcpy(&value, place + 4 * index, Bytes);
        word(lane, index) = value;
      }
    }
  }

  [[noreturn]] void fault(unsigned lane, Space space, uint64_t address) {
    wave_.stop({.pc = site_.pc, .op = Kind, .space = space, .address = address, .bytes = access_.bytes},
               lane + firstLane_);
  }

  /// An access may reach over the seam between two mappings.
  [[gnu::noinline]] void findOrFault(unsigned lane, uint64_t address, unsigned bytes) {
    for (uint64_t next = address; next - address < bytes; next = range_.end) {
      const std::optional<Reach> found = findRange(*wave_.group.dispatch, next, Kind != Op::Load);
      if (!found) fault(lane, Space::Global, address);
      range_ = found->range;
      // Loads and stores share the remembered ranges.
      if (!found->isReadOnly) wave_.ranges[site_.range] = range_;
    }
  }

  [[gnu::always_inline]] void global(unsigned lane, uint64_t address, unsigned words) {
    const unsigned bytes = words * Bytes;
    if (!isKnownRange(address, bytes)) [[unlikely]]
      findOrFault(lane, address, bytes);
    transfer(lane, reinterpret_cast<std::byte*>(address), words, true);
  }

  [[nodiscard]] unsigned wordsBelow(uint64_t offset, uint64_t limit) const {
    return std::min<uint64_t>(words_, (limit - std::min(offset, limit)) / Bytes);
  }

  [[gnu::always_inline]] void buffer(unsigned lane, uint64_t offset) {
    global(lane, wave_.bufferBase + offset, wordsBelow(offset, wave_.bufferLimit));
  }

  [[gnu::always_inline]] void lds(unsigned lane, uint32_t offset) {
    if (uint64_t{offset} + words_ * Bytes > wave_.ldsSize) return ldsAtEdge(lane, offset);
    transfer(lane, wave_.lds + offset, words_, false);
  }

  /// Each byte outside the group's LDS reads as zero, and takes no store. Offsets wrap at 32 bits.
  [[gnu::noinline]] void ldsAtEdge(unsigned lane, uint32_t offset) {
    std::array<std::byte, 32> copy{};
    const auto eachByteInside = [&](auto visit) {
      for (uint32_t byte = 0; byte < words_ * Bytes; ++byte) {
        if (offset + byte < wave_.ldsSize) visit(copy[byte], wave_.lds[offset + byte]);
      }
    };
    eachByteInside([](std::byte& near, std::byte far) { near = far; });
    transfer(lane, copy.data(), words_, false);
    if (Kind != Op::Load) eachByteInside([](std::byte near, std::byte& far) { far = near; });
  }

  /// Compilers may read past a private array when they will not use the result, so only writes there fault.
  void scratch(unsigned lane, uint32_t offset) {
    const unsigned words = wordsBelow(offset, wave_.input(ir::Input::ScratchSize));
    if (words < words_ && Kind != Op::Load) fault(lane, Space::Scratch, offset);
    const auto at = [&](uint32_t byte) { return wave_.scratch + (size_t{byte} / 4 * waveSize_ + lane) * 4 + byte % 4; };
    std::array<std::byte, 16> joined{};
    const auto eachPiece = [&](auto move) {
      if (offset % Bytes == 0) {
        for (unsigned done = 0; done < words * Bytes; done += Bytes) move(&joined[done], at(offset + done), Bytes);
      } else {
        for (unsigned done = 0; done < words * Bytes; ++done) move(&joined[done], at(offset + done), 1);
      }
    };
    if (Kind != Op::Store)
      eachPiece([](std::byte* near, const std::byte* far, size_t size) { std::memcpy(near, far, size); });
    transfer(lane, joined.data(), words, false);
    if (Kind != Op::Load)
      eachPiece([](const std::byte* near, std::byte* far, size_t size) { std::memcpy(far, near, size); });
  }

  void flat(unsigned lane, uint64_t address) {
    if (address >> 32 == kSharedAperture >> 32) {
      lds(lane, address);
    } else if (address >> 32 == kPrivateAperture >> 32) {
      scratch(lane, address);
    } else {
      global(lane, address, words_);
    }
  }

  Wave& wave_;
  const ir::MemoryAccess access_;
  const abi::AccessSite site_;
  uint32_t* const data_;
  const unsigned waveSize_;
  const unsigned stride_;
  const unsigned words_;
  abi::Range range_;
  unsigned firstLane_ = 0;
};

template <Op Kind>
void accessBySize(Wave& wave, ir::MemoryAccess access, abi::AccessSite site, uint64_t mask, const void* address,
                  uint32_t* data) {
  switch (access.bytes) {
    case 1: return Accessor<Kind, 1>(wave, access, site, data).run(mask, address);
    case 2: return Accessor<Kind, 2>(wave, access, site, data).run(mask, address);
    default: return Accessor<Kind, 4>(wave, access, site, data).run(mask, address);
  }
}

}  // namespace

std::optional<Reach> findRange(const Dispatch& dispatch, uint64_t address, bool writes) {
  const unsigned gpu = dispatch.launch.device;
  if (const auto region = dispatch.host.memory->find(address)) {
    if (!region->allows(gpu, writes)) return std::nullopt;
    return Reach{{region->mappedBase, region->mappedBase + region->mappedSize}, !region->allows(gpu, true)};
  }
  const uint64_t page = address / kPageSize * kPageSize;
  if (!dispatch.launch.hostMemoryVisible || !(writes ? isWritable(page) : isReadable(page))) return std::nullopt;
  return Reach{{page, page + kPageSize}};
}

void accessMemory(abi::WaveContext* context, ir::MemoryAccess access, abi::AccessSite site, uint64_t mask,
                  const void* address, uint32_t* data) {
  Wave& wave = Wave::of(context);
  switch (site.op) {
    case Op::Load: return accessBySize<Op::Load>(wave, access, site, mask, address, data);
    case Op::Store: return accessBySize<Op::Store>(wave, access, site, mask, address, data);
    default: return Accessor<Op::Atomic, 4>(wave, access, site, data).run(mask, address);
  }
}

}  // namespace gfxrun::engine
