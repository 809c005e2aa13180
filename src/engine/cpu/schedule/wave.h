#pragma once

#include <functional>
#include <list>
#include <memory>
#include <vector>

#include "engine/cpu/schedule/dispatch.h"
#include "engine/cpu/schedule/fiber.h"

namespace gfxrun::engine {

struct Group;
class ObservedGroup;

/// A wave that is Ahead goes on once the others have had their turn.
enum class WaveState : uint8_t { Ready, Ahead, AtBarrier, Ended };

/// A wave's state in its kernel, or in a function that it has called apart.
struct Activation {
  const Executable* function = nullptr;  ///< Null for the group's kernel.
  Pages frame;                           ///< The interpreter's values, or those that pieces of host code share.
  uint64_t frameOwner = 0;               ///< The program whose constants the frame holds.
};

inline constexpr uint32_t kIterationsBetweenYields = 128;

/// The part of a wave's stack that is for the functions that it calls apart.
inline constexpr size_t kStackForCallees = 512 << 10;

/// A place for one wave at a time to run.
struct Wave : abi::WaveContext {
  Wave(Group& owner, unsigned number);

  static Wave& of(abi::WaveContext* context) { return static_cast<Wave&>(*context); }

  /// Becomes wave `first` of its group, and is to be those up to `last` after that.
  void begin(unsigned first, unsigned last);
  /// Becomes one wave, ready for Group::advance() to run.
  void beginOnFiber(unsigned index);
  /// Reports the fault and leaves the wave's code for good.
  [[noreturn]] void stop(WaveFault fault, unsigned lane);

  /// The kernel, or the function that it has called apart.
  [[nodiscard]] const Executable& runningCode() const;
  /// The meaning of Service::Call.
  uint64_t call(uint64_t address, uint32_t pc);

  Group& group;
  Fiber fiber;
  WaveState state = WaveState::Ended;
  uint64_t spins = 0;  ///< Its turns in a loop that only waits, if that is where it last gave way.
  Pages scratchMemory;
  Activation kernel;
  Activation* running = &kernel;
  std::list<Activation> callees;  ///< One for each depth of Service::Call.
  size_t callDepth = 0;
  size_t calleeStackBytes = 0;
  std::optional<uint64_t> returnedTo;
  Pages passedRegisters;
};

/// A place for one work-group at a time to run.
struct Group {
  explicit Group(Pages::Kind ldsKind = Pages::Kind::Private);

  /// Readies the first `waveCount` waves for groups of this launch.
  void attach(Dispatch& launch, const Executable& code, unsigned waveCount, abi::Range* ranges);
  /// Runs until every wave has ended, which it returns true for, or waits for something outside the group.
  bool advance();
  /// The fewest Wave::spins among the waves that could go on.
  [[nodiscard]] uint64_t fewestSpins() const;
  /// Lets the waves that have not ended pass barriers and catch-ups by themselves, each going on with the next in a
  /// ring. They must all be ready. Their states are not kept up meanwhile.
  void beginSteps();
  /// Ends that, if it lasts. The waves before `running` have had their turn in this round, and those after it have not.
  void endSteps(const Wave& running);

  /// If set, makes this the thread's next work-group, or returns false. Waves that end in step then go straight on
  /// with that one, on the stacks that they have.
  std::function<bool()> claimNext;

  Dispatch* dispatch = nullptr;
  const Executable* executable = nullptr;
  const GroupLayout* layout = nullptr;
  Dim3 id{};
  uint64_t number = 0;  ///< In the order in which groups start.
  bool hasTurn = true;
  unsigned attachedWaves = 0;
  void* workerStack = nullptr;  ///< While one of the waves runs.
  Pages ldsMemory;
  uint32_t ldsInUse = 0;
  std::vector<std::unique_ptr<Wave>> waves;
  ObservedGroup* observed = nullptr;  ///< For this launch, if a tool watches it.
};

struct Reach {
  abi::Range range;
  bool isReadOnly = false;
};

/// What a card would let this launch read, or write, around the address.
std::optional<Reach> findRange(const Dispatch& dispatch, uint64_t address, bool writes);

/// The meaning of abi::WaveContext::service.
uint64_t enterService(abi::WaveContext* context, ir::Service service, uint64_t operand, uint32_t pc);

/// The meaning of abi::WaveContext::access.
void accessMemory(abi::WaveContext* context, ir::MemoryAccess access, abi::AccessSite site, uint64_t mask,
                  const void* address, uint32_t* data);

}  // namespace gfxrun::engine
