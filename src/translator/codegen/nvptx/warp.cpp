#include "translator/codegen/nvptx/warp.h"

#include <fmt/core.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "translator/codegen/lanes/analysis.h"
#include "translator/codegen/nvptx/arithmetic.h"
#include "translator/codegen/nvptx/inline_ptx.h"
#include "translator/codegen/nvptx/tensor_cores.h"

namespace gfxrun::translator::nvptx {
namespace {

using abi::kWarpSize;
using abi::Notices;
using abi::PtxParameters;
using ir::Input;
using ir::Space;
using lanes::Words;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr unsigned kSharedAddressSpace = 3;
constexpr unsigned kLocalAddressSpace = 5;
constexpr uint32_t kAllThreads = ~0U;

/// `$first` and the registers after it, as one operand of a load or store.
std::string registerList(unsigned first, unsigned count) {
  std::string list = fmt::format("${}", first);
  for (unsigned index = 1; index < count; ++index) list += fmt::format(", ${}", first + index);
  return count == 1 ? list : "{" + list + "}";
}

class Warp final : public lanes::Target {
 public:
  Warp(const ir::Function& function, fragments::Factors factors, abi::PtxOptions options, llvm::IRBuilder<>& builder)
      : f_(function),
        loadedFactors_(std::move(factors)),
        options_(options),
        b_(builder),
        entry_(*builder.GetInsertBlock()->getParent()),
        callsHost_(lanes::interruptsHost(function)),
        arithmetic_(function, builder) {
    reserveMemory();
    findPlace();
  }

  [[nodiscard]] unsigned width() const override { return kWarpSize; }
  Value* threadInBundle() override { return lane_; }
  Value* kernargWord(uint32_t offset) override { return word(sizeof(PtxParameters) + offset); }
  Value* packetWord(uint32_t offset) override { return word(offsetof(PtxParameters, packet) + offset); }
  Value* ldsSize() override { return word(offsetof(PtxParameters, ldsSize)); }
  [[nodiscard]] bool losesDenormalSums(Space space) const override {
    return space != Space::Lds && !f_.traits.flushDenormals;
  }

  Value* input(Input which) override {
    const auto after = [&](Input first) { return static_cast<unsigned>(which) - static_cast<unsigned>(first); };
    if (which < Input::LiveLanes) return wide(sizeof(uint64_t) * after(Input::CodeBase));
    if (which == Input::LiveLanes) {
      Value* live = minimum(b_.CreateSub(items_, firstItem()), b_.getInt32(f_.waveSize()));
      return b_.CreateLShr(b_.getInt64(~0ULL), b_.CreateZExt(b_.CreateSub(b_.getInt32(64), live), b_.getInt64Ty()));
    }
    if (which <= Input::GroupIdZ) return groupId_[after(Input::GroupIdX)];
    if (which <= Input::GroupSizeZ) return word(offsetof(PtxParameters, groupSize), after(Input::GroupSizeX));
    if (which <= Input::FirstLocalIdZ) return idOfItem(firstItem(), after(Input::FirstLocalIdX));
    if (which == Input::WaveIndex) return b_.CreateUDiv(firstItem(), b_.getInt32(f_.waveSize()));
    if (which == Input::ScratchSize) return word(offsetof(PtxParameters, scratchSize));
    return b_.CreateUDiv(b_.CreateAdd(items_, b_.getInt32(f_.waveSize() - 1)), b_.getInt32(f_.waveSize()));
  }

  Value* localId(unsigned dimension, unsigned slot) override {
    return idOfItem(b_.CreateAdd(item_, b_.getInt32(slot * kWarpSize)), dimension);
  }

  Value* ballot(Value* condition) override {
    return b_.CreateIntrinsic(intrinsic::nvvm_vote_ballot_sync, {b_.getInt32(kAllThreads), condition});
  }
  Value* any(Value* condition) override {
    return b_.CreateIntrinsic(intrinsic::nvvm_vote_any_sync, {b_.getInt32(kAllThreads), condition});
  }
  Value* shuffle(Value* value, Value* thread) override {
    return b_.CreateIntrinsic(intrinsic::nvvm_shfl_sync_idx_i32,
                              {b_.getInt32(kAllThreads), value, thread, b_.getInt32(kWarpSize - 1)});
  }

  Value* laneWise(ir::Value value, unsigned slot, lanes::ValueOf valueOf) override {
    return arithmetic_.emit(value, slot, valueOf);
  }

  [[nodiscard]] bool hasMatrixUnitFor(const ir::MatrixProduct& product) const override {
    return tensor_cores::accept(product);
  }
  [[nodiscard]] lanes::TilePlace placeOfSum(const ir::MatrixProduct& product, unsigned row,
                                            unsigned column) const override {
    return tensor_cores::placeOfSum(product, f_.waveSize(), row, column);
  }
  Words multiply(ir::Value call, const lanes::WordsBySlot& factors, std::span<Value* const> start,
                 lanes::Exchange& exchange) override {
    return tensor_cores::multiply(ir::MatrixProduct::of(ir::LibraryCall::decode(f_[call].imm)), factors,
                                  loadedFactors_.at(call), start, exchange);
  }

  Value* address(Space space, Value* guest, unsigned slot) override {
    if (space == Space::Lds) return b_.CreateAdd(guest, b_.CreatePtrToInt(lds_, b_.getInt32Ty()));
    Value* offset = b_.CreateZExt(b_.CreateTrunc(guest, b_.getInt32Ty()), b_.getInt64Ty());
    const auto inside = [&](Value* base, unsigned addressSpace) {
      return b_.CreateAdd(b_.CreatePtrToInt(b_.CreateAddrSpaceCast(base, b_.getPtrTy(addressSpace)), b_.getInt64Ty()),
                          offset);
    };
    if (space == Space::Scratch) return inside(scratch_[slot], kLocalAddressSpace);
    const auto isIn = [&](uint64_t aperture) {
      return b_.CreateICmpEQ(b_.CreateLShr(guest, 32), b_.getInt64(aperture >> 32));
    };
    Value* generic = b_.CreateSelect(isIn(ir::kSharedAperture), inside(lds_, 0), guest);
    return options_.scratchSize != 0 ? b_.CreateSelect(isIn(ir::kPrivateAperture), inside(scratch_[slot], 0), generic)
                                     : generic;
  }

  Value* pointer(Space space, Value* address) override {
    if (space == Space::Scratch) return b_.CreateIntToPtr(address, b_.getPtrTy(kLocalAddressSpace));
    if (space == Space::Lds) return b_.CreateIntToPtr(address, b_.getPtrTy(kSharedAddressSpace));
    return b_.CreateIntToPtr(address, b_.getPtrTy(space == Space::Global ? lanes::kGlobalAddressSpace : 0));
  }

  // Predicated instructions, where LLVM would branch around each and so keep ptxas from overlapping them. Without
  // the zero, ptxas would keep each result's register reserved from the previous turn of every loop around it.
  Words load(const lanes::Transfer& t) override {
    const unsigned count = (t.bytes + 3) / 4;
    std::string text;
    Words operands{t.address};
    if (isGuarded(t)) operands.push_back(t.enabled);
    for (unsigned index = 0; index < count && isGuarded(t); ++index) {
      if (!t.otherwise.empty()) operands.push_back(t.otherwise[index]);
      text += fmt::format("mov.b32 ${}, {}; ", index,
                          t.otherwise.empty() ? "0" : fmt::format("${}", count + operands.size() - 1));
    }
    text += fmt::format("{} {}, [${}+{}];", opcode("ld", t, count + 1), registerList(0, count), count, t.offset);
    return inlinePtx(b_, Purity::Ordered, text, count, operands);
  }

  void store(const lanes::Transfer& t, std::span<Value* const> data) override {
    Words operands{t.address};
    operands.append(data.begin(), data.end());
    if (isGuarded(t)) operands.push_back(t.enabled);
    inlinePtx(b_, Purity::Ordered,
              fmt::format("{} [$0+{}], {};", opcode("st", t, data.size() + 1), t.offset, registerList(1, data.size())),
              0, operands);
  }

  Value* compareSwap(Value* pointer, Value* expected, Value* wanted) override {
    const auto onCard = [&] {
      constexpr auto kRelaxed = llvm::AtomicOrdering::Monotonic;
      return Words{b_.CreateExtractValue(b_.CreateAtomicCmpXchg(pointer, expected, wanted, {}, kRelaxed, kRelaxed), 0)};
    };
    if (!callsHost_ || !expected->getType()->isIntegerTy(64) ||
        pointer->getType()->getPointerAddressSpace() > lanes::kGlobalAddressSpace)
      return onCard()[0];
    // The list of requests to the host is such a word, and the card's atomics do not exclude the host's.
    Value* address = b_.CreatePtrToInt(pointer, b_.getInt64Ty());
    const auto bound = [&](size_t index) { return wide(offsetof(PtxParameters, hostMemory) + 8 * index); };
    Value* onHost = b_.CreateAnd(b_.CreateICmpUGE(address, bound(0)), b_.CreateICmpULT(address, bound(1)));
    const Words usual = lanes::onlyIf(b_, b_.CreateNot(onHost), {expected}, onCard);
    return lanes::onlyIf(b_, onHost, usual, [&] { return Words{askHostToSwap(address, expected, wanted)}; })[0];
  }

  void orderThreads() override { b_.CreateIntrinsic(intrinsic::nvvm_bar_warp_sync, {b_.getInt32(kAllThreads)}); }

  void release() override {
    orderThreads();
    run("fence.acq_rel.sys;");
    orderThreads();
  }

  Value* service(ir::Service which, Value* operand) override {
    constexpr uint64_t kNanosecondsPerTick = 10;
    switch (which) {
      case ir::Service::Barrier: run("bar.sync 0;"); break;
      case ir::Service::Yield: orderThreads(); break;  // Keeps the load that follows inside its loop.
      case ir::Service::Sleep: run("nanosleep.u32 32;"); break;
      case ir::Service::AwaitTurn:
      case ir::Service::CatchUp: fail("only the CPU engines order groups and waves");
      case ir::Service::Call:
      case ir::Service::Return: fail("only the CPU engines translate functions apart");
      case ir::Service::Fence: release(); break;
      case ir::Service::Acquire:
      case ir::Service::Release: break;
      case ir::Service::Interrupt:
        release();
        notify(offsetof(PtxParameters, mailbox), offsetof(abi::Mailbox, interrupted), b_.getInt32(1), isFirstLane());
        break;
      case ir::Service::GridBarrier: awaitGrid(b_.CreateTrunc(operand, b_.getInt32Ty())); break;
      case ir::Service::Clock:
        return b_.CreateUDiv(b_.CreateIntrinsic(intrinsic::nvvm_read_ptx_sreg_globaltimer, {}),
                             b_.getInt64(kNanosecondsPerTick));
    }
    return b_.getInt64(0);
  }

  void trap(const ir::Terminator& end) override {
    // One store, so that the fields of several waves that trap do not mix.
    const Words notice{word(offsetof(PtxParameters, serial)), b_.getInt32(static_cast<uint32_t>(end.trap)),
                       b_.getInt32(end.pc), b_.getInt32(1)};
    store({Space::Global, wide(offsetof(PtxParameters, notices)), 0, sizeof(Notices::Trap), isFirstLane(), true},
          notice);
    run("fence.sc.sys; trap;");
  }

 private:
  void run(std::string_view text, llvm::ArrayRef<Value*> operands = {}) {
    inlinePtx(b_, Purity::Ordered, text, 0, operands);
  }
  Value* minimum(Value* x, Value* y) { return b_.CreateBinaryIntrinsic(intrinsic::umin, x, y); }
  Value* isFirstLane() { return b_.CreateIsNull(lane_); }
  bool isGuarded(const lanes::Transfer& t) { return t.enabled != b_.getTrue(); }

  Value* parameter(llvm::Type* type, size_t offset) {
    return b_.CreateLoad(type, b_.CreateConstGEP1_64(b_.getInt8Ty(), entry_.getArg(0), offset));
  }
  Value* word(size_t offset, size_t index = 0) { return parameter(b_.getInt32Ty(), offset + 4 * index); }
  Value* wide(size_t offset) { return parameter(b_.getInt64Ty(), offset); }

  std::string opcode(std::string_view name, const lanes::Transfer& t, size_t guardOperand) {
    const char* space = t.space == Space::Global    ? ".global"
                        : t.space == Space::Lds     ? ".shared"
                        : t.space == Space::Scratch ? ".local"
                                                    : "";
    const bool isVolatile = t.coherent && t.space != Space::Scratch;
    return fmt::format("{}{}{}{}{}", isGuarded(t) ? fmt::format("@${} ", guardOperand) : "", name,
                       isVolatile ? ".volatile" : "", space,
                       t.bytes > 4 ? fmt::format(".v{}.u32", t.bytes / 4) : fmt::format(".u{}", 8 * t.bytes));
  }

  /// Stores to a field of what a parameter points to.
  void notify(size_t parameter, int32_t field, Value* value, Value* enabled) {
    store({Space::Global, wide(parameter), field, 4, enabled, true}, Words{value});
  }

  /// A thread that finds the mailbox taken sleeps 8 us for each other sleeper, so that they do not jam the bus. If the
  /// word has changed by then, it has lost without asking.
  Value* askHostToSwap(Value* address, Value* expected, Value* wanted) {
    static_assert(offsetof(abi::Mailbox, value) == 8 && offsetof(abi::Mailbox, wanted) == 16);
    const Words old = inlinePtx(b_, Purity::Ordered, R"({ .reg .b32 taken; .reg .b64 seen; .reg .pred p;
	again: ld.volatile.global.u64 seen, [$2]; setp.ne.u64 p, seen, $3; @p bra done;
	atom.acquire.gpu.global.exch.b32 taken, [$6], 1; setp.eq.u32 p, taken, 0; @p bra ask;
	atom.global.add.u32 taken, [$6+4], 1; shl.b32 taken, taken, 13; nanosleep.u32 taken; red.global.add.u32 [$6+4], -1;
	bra again;
	ask: st.volatile.global.u64 [$5+8], $3; st.volatile.global.u64 [$5+16], $4; st.release.sys.global.u64 [$5], $2;
	wait: ld.acquire.sys.global.u64 seen, [$5]; setp.ne.u64 p, seen, 0; @p bra wait;
	ld.volatile.global.u64 seen, [$5+8]; st.release.gpu.global.u32 [$6], 0;
	done: mov.b64 {$0, $1}, seen; })",
                                2,
                                {address, expected, wanted, wide(offsetof(PtxParameters, mailbox)),
                                 wide(offsetof(PtxParameters, mailboxLock))});
    return b_.CreateOr(b_.CreateZExt(old[0], b_.getInt64Ty()),
                       b_.CreateShl(b_.CreateZExt(old[1], b_.getInt64Ty()), 32));
  }

  /// The last wave to arrive sets the count back to zero and starts the next round.
  void awaitGrid(Value* others) {
    release();
    lanes::onlyIf(b_, isFirstLane(), {}, [&] {
      run(R"({ .reg .b32 round, seen; .reg .pred p;
	ld.acquire.gpu.global.u32 round, [$0+4]; atom.acq_rel.gpu.global.inc.u32 seen, [$0], $1;
	setp.eq.u32 p, seen, $1; @p red.release.gpu.global.add.u32 [$0+4], 1;
	wait: ld.acquire.gpu.global.u32 seen, [$0+4]; setp.eq.u32 p, seen, round; @p bra wait; })",
          {wide(offsetof(PtxParameters, gridBarrier)), others});
      return Words{};
    });
    release();
  }

  void reserveMemory() {
    const llvm::Align widest(16);
    lds_ = new llvm::GlobalVariable(*entry_.getParent(), llvm::ArrayType::get(b_.getInt8Ty(), 0), false,
                                    llvm::GlobalValue::ExternalLinkage, nullptr, entry_.getName() + "_lds", nullptr,
                                    llvm::GlobalValue::NotThreadLocal, kSharedAddressSpace);
    lds_->setAlignment(widest);
    for (unsigned slot = 0; slot < f_.waveSize() / kWarpSize; ++slot) {
      scratch_[slot] = b_.CreateAlloca(llvm::ArrayType::get(b_.getInt8Ty(), std::max(options_.scratchSize, 4U)));
      scratch_[slot]->setAlignment(widest);
    }
  }

  void findPlace() {
    constexpr std::array kBlockIds{intrinsic::nvvm_read_ptx_sreg_ctaid_x, intrinsic::nvvm_read_ptx_sreg_ctaid_y,
                                   intrinsic::nvvm_read_ptx_sreg_ctaid_z};
    Value* thread = b_.CreateIntrinsic(intrinsic::nvvm_read_ptx_sreg_tid_x, {});
    lane_ = b_.CreateAnd(thread, kWarpSize - 1);
    item_ = f_.waveSize() == kWarpSize ? thread : b_.CreateAdd(thread, b_.CreateAnd(thread, -kWarpSize));
    items_ = b_.getInt32(1);
    Value* distanceFromFirst = thread;
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      Value* block = b_.CreateIntrinsic(kBlockIds[dimension], {});
      distanceFromFirst = b_.CreateOr(distanceFromFirst, block);
      groupId_[dimension] = block;
      size_[dimension] = word(offsetof(PtxParameters, groupSize), dimension);
      if (!options_.regular) {
        groupId_[dimension] = b_.CreateAdd(block, word(offsetof(PtxParameters, firstGroup), dimension));
        Value* before = b_.CreateMul(groupId_[dimension], size_[dimension]);
        size_[dimension] =
            minimum(size_[dimension], b_.CreateSub(word(offsetof(PtxParameters, gridSize), dimension), before));
      }
      items_ = b_.CreateMul(size_[dimension], items_);
    }
    notify(offsetof(PtxParameters, notices), offsetof(Notices, started), word(offsetof(PtxParameters, serial)),
           b_.CreateIsNull(distanceFromFirst));
    if (options_.regular) return;
    // A partial group has fewer waves than its block has warps.
    auto* absent = llvm::BasicBlock::Create(b_.getContext(), "", &entry_);
    auto* present = llvm::BasicBlock::Create(b_.getContext(), "", &entry_);
    b_.CreateCondBr(b_.CreateICmpULT(firstItem(), items_), present, absent);
    b_.SetInsertPoint(absent);
    b_.CreateRetVoid();
    b_.SetInsertPoint(present);
  }

  /// Through a shuffle, from which ptxas learns that it is uniform.
  Value* firstItem() {
    if (firstItem_ == nullptr) firstItem_ = shuffle(item_, b_.getInt32(0));
    return firstItem_;
  }

  Value* idOfItem(Value* item, unsigned dimension) {
    const auto divided = [&](Value* n, unsigned by) {
      if (!options_.regular) return b_.CreateUDiv(n, size_[by]);
      return b_.CreateLShr(b_.CreateMul(n, word(offsetof(PtxParameters, reciprocals), by)), abi::kReciprocalShift);
    };
    for (unsigned lower = 0; lower < dimension; ++lower) item = divided(item, lower);
    if (dimension < 2) item = b_.CreateSub(item, b_.CreateMul(divided(item, dimension), size_[dimension]));
    return b_.CreateAnd(item, 0x3ff);
  }

  const ir::Function& f_;
  fragments::Factors loadedFactors_;
  abi::PtxOptions options_;
  llvm::IRBuilder<>& b_;
  llvm::Function& entry_;
  bool callsHost_;
  Arithmetic arithmetic_;
  llvm::GlobalVariable* lds_ = nullptr;
  std::array<llvm::AllocaInst*, 2> scratch_{};
  Value* lane_ = nullptr;
  Value* item_ = nullptr;  ///< The work-item in slot 0, counted through the whole group.
  Value* firstItem_ = nullptr;
  Value* items_ = nullptr;
  std::array<Value*, 3> groupId_{};
  std::array<Value*, 3> size_{};  ///< Of this group, which may be partial.
};

}  // namespace

std::unique_ptr<lanes::Target> makeWarp(const ir::Function& function, fragments::Factors factors,
                                        abi::PtxOptions options, llvm::IRBuilder<>& builder) {
  return std::make_unique<Warp>(function, std::move(factors), options, builder);
}

}  // namespace gfxrun::translator::nvptx
