#include "tools/check/streams/history.h"

#include <algorithm>

namespace gfxrun::check {
namespace {

BlockBytes bytesIn(uint64_t block, uint64_t address, uint64_t size) {
  BlockBytes bytes;
  bytes.add(std::max(address, block) - block, std::min(address + size - block, kBlockSize), 0);
  return bytes;
}

}  // namespace

std::vector<const Operation*> History::findPartners(Operation& operation, Footprint& footprint) const {
  std::vector<const Operation*> partners;
  for (const Touch touch : {Touch::Spin, Touch::Write, Touch::Atomic}) {
    if (touch != Touch::Spin && !hasSpins_) break;
    for (const auto& [block, bytes] : footprint.blocks(touch)) {
      const auto entries = blocks_.find(block);
      if (entries == blocks_.end()) continue;
      for (const Entry& entry : entries->second) {
        const bool meet = touch == Touch::Spin ? writes(entry.touch) : entry.touch == Touch::Spin;
        if (!meet || !bytes.firstInCommon(entry.bytes)) continue;
        if (touch == Touch::Spin) operation.position.clock.join(entry.operation->position.clock);
        if (std::ranges::count(partners, entry.operation.get()) == 0) partners.push_back(entry.operation.get());
      }
    }
  }
  return partners;
}

void History::add(const std::shared_ptr<Operation>& operation, Footprint& footprint, const WorkOrder& order,
                  const Report& report) {
  const std::vector<const Operation*> partners = findPartners(*operation, footprint);
  hasSpins_ |= !footprint.blocks(Touch::Spin).empty();
  // Writes come last, since they replace the operation's own reads too.
  for (const Touch touch : {Touch::Spin, Touch::CoherentRead, Touch::Read, Touch::Atomic, Touch::Write}) {
    for (auto& [block, bytes] : footprint.blocks(touch)) {
      bytes.shrink();
      std::vector<Entry>& entries = blocks_[block];
      for (size_t index = 0; index < entries.size();) {
        Entry& entry = entries[index];
        const Stamp stamp = entry.operation->position.stamp;
        bool stays = true;
        if (operation->position.clock.covers(stamp)) {
          // Whatever would race with the older access races with the newer one too.
          const bool isReplaced = touch == entry.touch || (touch == Touch::Write && entry.touch != Touch::Spin);
          stays = !order.isSettled(stamp) && (!isReplaced || entry.bytes.remove(bytes));
        } else if (conflict(touch, entry.touch) && std::ranges::count(partners, entry.operation.get()) == 0) {
          if (const auto offset = bytes.firstInCommon(entry.bytes))
            report(block + *offset, {entry.operation, entry.touch, entry.bytes.pcAt(*offset)},
                   {operation, touch, bytes.pcAt(*offset)});
        }
        stays ? void(++index) : void(entries.erase(entries.begin() + index));
      }
      entries.push_back({operation, touch, std::move(bytes)});
    }
  }
}

std::vector<uint64_t> History::blocksIn(uint64_t address, uint64_t size) const {
  std::vector<uint64_t> found;
  const uint64_t first = address & -kBlockSize;
  if (size / kBlockSize > blocks_.size()) {
    for (const auto& [block, entries] : blocks_) {
      if (block >= first && block < address + size) found.push_back(block);
    }
    return found;
  }
  for (uint64_t block = first; block < address + size; block += kBlockSize) {
    if (blocks_.contains(block)) found.push_back(block);
  }
  return found;
}

std::optional<std::pair<uint64_t, Side>> History::findRace(const VectorClock& clock, Touch touch, uint64_t address,
                                                           uint64_t size) const {
  for (const uint64_t block : blocksIn(address, size)) {
    const BlockBytes bytes = bytesIn(block, address, size);
    for (const Entry& entry : blocks_.at(block)) {
      if (clock.covers(entry.operation->position.stamp) || !conflict(touch, entry.touch)) continue;
      if (const auto offset = bytes.firstInCommon(entry.bytes))
        return {{block + *offset, {entry.operation, entry.touch, entry.bytes.pcAt(*offset)}}};
    }
  }
  return std::nullopt;
}

void History::forget(uint64_t address, uint64_t size) {
  for (const uint64_t block : blocksIn(address, size)) {
    const BlockBytes bytes = bytesIn(block, address, size);
    std::vector<Entry> left;
    for (Entry& entry : blocks_.at(block)) {
      if (entry.bytes.remove(bytes)) left.push_back(std::move(entry));
    }
    left.empty() ? void(blocks_.erase(block)) : void(blocks_[block] = std::move(left));
  }
}

void History::clear() {
  if (!blocks_.empty()) decltype(blocks_)().swap(blocks_);  // clear() would visit every bucket again next time.
  hasSpins_ = false;
}

}  // namespace gfxrun::check
