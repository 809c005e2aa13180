#include "translator/codegen/cpu/shaped_access.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

#include "translator/codegen/cpu/scattered_access.h"

namespace gfxrun::translator {

using llvm::Value;

ShapedAccess::ShapedAccess(VectorBuilder& builder, const ir::Shape& shape, ir::MemoryAccess access, uint64_t lanes)
    : b_(builder),
      shape_(shape),
      bytes_(access.bytes),
      blends_(access.space == ir::Space::Lds && !builder.hasAvx512()),
      lanes_(lanes),
      unit_(std::min(bytes_, 4U)),
      registerLanes_(builder.registerBytes / 4) {
  for (unsigned lane = 0; lane < b_.waveSize; ++lane) {
    if (!isActive(lane)) continue;
    unit_ = std::gcd<int64_t>(unit_, shape.distance[lane]);
    Extent& extent = extents_[shape.leader[lane]];
    extent.first = std::min(extent.first, shape.distance[lane]);
    extent.end = std::max(extent.end, shape.distance[lane] + bytes_);
  }
  // A window, whose size is a power of two, must fit inside its class's extent.
  for (auto& [leader, extent] : extents_) extent.end = std::max(extent.end, extent.first + windowBytes(leader));
}

std::vector<int64_t> ShapedAccess::distancesIn(unsigned leader) const {
  std::vector<int64_t> distances;
  for (unsigned lane = 0; lane < b_.waveSize; ++lane) {
    if (isActive(lane) && shape_.leader[lane] == leader) distances.push_back(shape_.distance[lane]);
  }
  return distances;
}

bool ShapedAccess::isOneRow() const {
  for (unsigned lane = 0; lane < b_.waveSize; ++lane) {
    if (placeOf(lane, 0) != Place(0, lane * bytes_)) return false;
  }
  return true;
}

unsigned ShapedAccess::windowBytes(unsigned leader) const {
  const Extent& extent = extents_.at(leader);
  return std::bit_ceil<uint64_t>(std::min<int64_t>(extent.end - extent.first, b_.registerBytes));
}

std::map<ShapedAccess::Place, ShapedAccess::Source> ShapedAccess::placesOf(unsigned firstLane, unsigned count) const {
  std::map<Place, Source> places;
  for (unsigned lane = firstLane; lane < firstLane + count; ++lane) {
    for (unsigned byte = 0; byte < bytes_ && isActive(lane); byte += unit_) places[placeOf(lane, byte)] = {lane, byte};
  }
  return places;
}

std::vector<ShapedAccess::Place> ShapedAccess::windowsOver(const std::map<Place, Source>& places) const {
  std::vector<Place> windows;
  for (const auto& [place, source] : places) {
    const auto [leader, distance] = place;
    if (!windows.empty() && windows.back().first == leader && distance < windows.back().second + windowBytes(leader))
      continue;
    windows.emplace_back(leader, std::min(distance, extents_.at(leader).end - windowBytes(leader)));
  }
  return windows;
}

unsigned ShapedAccess::distinctAddresses(unsigned firstLane) const {
  std::set<Place> addresses;
  for (unsigned lane = firstLane; lane < firstLane + registerLanes_; ++lane) {
    if (isActive(lane)) addresses.insert(placeOf(lane, 0));
  }
  return addresses.size();
}

bool ShapedAccess::isWorthLoading(bool gatherIsInlined) const {
  if (loadsByRows()) return true;
  // Loading lane by lane is no slower than a gather, and a shape spares the work on addresses.
  if (bytes_ <= (b_.hasAvx512() ? 4 : 8) && gatherIsInlined) return true;
  for (unsigned first = 0; first < b_.waveSize; first += registerLanes_) {
    if (isSparse(first)) return false;
  }
  return true;
}

/// Whether these lanes need nearly a load each.
bool ShapedAccess::isSparse(unsigned firstLane) const {
  return std::min<size_t>(distinctAddresses(firstLane), windowsOver(placesOf(firstLane, registerLanes_)).size()) >
         registerLanes_ * 5 / 8;
}

Value* ShapedAccess::loadByInserts(const Pointers& pointers, unsigned firstLane) {
  llvm::FixedVectorType* type = b_.vectorOf(registerLanes_, 8 * bytes_);
  Value* result = llvm::Constant::getNullValue(type);
  for (unsigned index = 0; index < registerLanes_; ++index) {
    if (!isActive(firstLane + index)) continue;
    const auto [leader, distance] = placeOf(firstLane + index, 0);
    result = b_.CreateInsertElement(
        result, b_.loadUnaligned(type->getElementType(), b_.offset(pointers.at(leader), distance)), index);
  }
  return b_.CreateZExt(result, b_.vectorOf(registerLanes_, 32));
}

Value* ShapedAccess::assemble(const std::vector<Pick>& picks) {
  const int count = static_cast<int>(b_.registerBytes / unit_);
  llvm::Type* type = b_.vectorOf(count, 8 * unit_);
  Values sources;
  for (const auto& [source, index] : picks) {
    if (source != nullptr && std::ranges::find(sources, source) == sources.end()) sources.push_back(source);
  }
  if (sources.empty()) return llvm::Constant::getNullValue(type);
  Value* result = b_.CreateBitCast(sources[0], type);
  std::vector<int> indices(count, -1);
  for (size_t step = 0; step < sources.size(); ++step) {
    for (size_t position = 0; position < picks.size(); ++position) {
      if (step > 1 && indices[position] >= 0) indices[position] = static_cast<int>(position);
      if (picks[position].first == sources[step]) indices[position] = picks[position].second + (step == 0 ? 0 : count);
    }
    if (step > 0 || sources.size() == 1)
      result = b_.CreateShuffleVector(result, b_.CreateBitCast(sources[step], type), indices);
  }
  return result;
}

/// Two neighbouring words of each half of the lanes are first put in one register, and both words then take their lanes
/// from those two. So four words from four windows cost 8 shuffles, not 12.
Value* ShapedAccess::transposeInPairs(const std::vector<Pick>& even, const std::vector<Pick>& odd, unsigned wanted) {
  const unsigned half = registerLanes_ / 2;
  std::vector<Pick> result;
  for (const unsigned first : {0U, half}) {
    std::vector<Pick> both(even.begin() + first, even.begin() + first + half);
    both.insert(both.end(), odd.begin() + first, odd.begin() + first + half);
    Value* pair = assemble(both);
    for (unsigned lane = 0; lane < half; ++lane) result.emplace_back(pair, wanted * half + lane);
  }
  return assemble(result);
}

Value* ShapedAccess::loadByBroadcasts(const Pointers& pointers, unsigned firstLane, unsigned word) {
  Value* result = nullptr;
  std::set<Place> done;
  for (unsigned lane = firstLane; lane < firstLane + registerLanes_; ++lane) {
    const Place place = placeOf(lane, 4 * word);
    if (!isActive(lane) || !done.insert(place).second) continue;
    Value* scalar =
        b_.loadUnaligned(b_.getIntNTy(8 * std::min(bytes_, 4U)), b_.offset(pointers.at(place.first), place.second));
    Value* spread = b_.CreateVectorSplat(registerLanes_, b_.CreateZExt(scalar, b_.getInt32Ty()));
    Value* wanted = b_.constantVector(registerLanes_, 1,
                                      [&](unsigned index) { return placeOf(firstLane + index, 4 * word) == place; });
    result = result == nullptr ? spread : b_.CreateSelect(wanted, spread, result);
  }
  return result != nullptr ? result : llvm::Constant::getNullValue(b_.vectorOf(registerLanes_, 32));
}

Value* ShapedAccess::loadByWindows(const Pointers& pointers, unsigned firstLane, unsigned word) {
  std::map<Place, Value*> windows;
  for (const Place& start : windowsOver(placesOf(firstLane, registerLanes_))) {
    const unsigned count = windowBytes(start.first) / unit_;
    std::vector<int> widened(b_.registerBytes / unit_, -1);
    std::iota(widened.begin(), widened.begin() + count, 0);
    windows[start] = b_.CreateShuffleVector(
        b_.loadUnaligned(b_.vectorOf(count, 8 * unit_), b_.offset(pointers.at(start.first), start.second)), widened);
  }
  const auto picksOf = [&](unsigned which) {
    std::vector<Pick> picks(b_.registerBytes / unit_);
    for (unsigned index = 0; index < picks.size(); ++index) {
      const unsigned byte = index * unit_ % 4;
      unsigned lane = firstLane + index * unit_ / 4;
      if (byte >= bytes_) continue;
      // An inactive lane copies an active one, since LLVM would make poison of a gap.
      while (!isActive(lane)) lane = firstLane + (lane + 1) % registerLanes_;
      const Place place = placeOf(lane, 4 * which + byte);
      const auto& [start, window] = *std::prev(windows.upper_bound(place));
      picks[index] = {window, static_cast<int>((place.second - start.second) / unit_)};
    }
    return picks;
  };
  if (unit_ == 4 && windows.size() == 4 && b_.hasAvx512() && 4 * (word ^ 1) < bytes_)
    return transposeInPairs(picksOf(word & ~1U), picksOf(word | 1), word % 2);
  const std::vector<Pick> picks = picksOf(word);
  Value* result = assemble(picks);
  if (bytes_ < 4) {
    std::vector<int> padded(picks.size());
    for (size_t index = 0; index < picks.size(); ++index)
      padded[index] = static_cast<int>(index + (picks[index].first != nullptr ? 0 : picks.size()));
    result = b_.CreateShuffleVector(result, llvm::Constant::getNullValue(result->getType()), padded);
  }
  return b_.CreateBitCast(result, b_.vectorOf(registerLanes_, 32));
}

bool ShapedAccess::loadsByRows() const {
  if (bytes_ < 8 || bytes_ > 16 || std::popcount(lanes_) != static_cast<int>(b_.waveSize)) return false;
  const size_t windows = windowsOver(placesOf(0, registerLanes_)).size();
  // Across the halves of a register, AVX2's shuffles are slow.
  return b_.usesPackets() ? distinctAddresses(0) > (bytes_ == 8 ? 4 : 2) && windows > 2 : bytes_ > 8 && windows > 6;
}

Values ShapedAccess::loadByRows(const Pointers& pointers) {
  std::vector<Values> parts(bytes_ / 4);
  for (unsigned first = 0; first < b_.waveSize; first += registerLanes_) {
    Values rows(registerLanes_);
    for (unsigned lane = 0; lane < registerLanes_; ++lane) {
      const auto [leader, distance] = placeOf(first + lane, 0);
      rows[lane] = b_.offset(pointers.at(leader), distance);
    }
    const Values loaded = loadRows(b_, rows, parts.size());
    for (size_t word = 0; word < parts.size(); ++word) parts[word].push_back(loaded[word]);
  }
  Values words(parts.size());
  std::ranges::transform(parts, words.begin(), [this](const Values& word) { return b_.join(word); });
  return words;
}

Value* ShapedAccess::loadWord(const Pointers& pointers, unsigned word) {
  Values parts;
  for (unsigned first = 0; first < b_.waveSize; first += registerLanes_) {
    if (b_.hasAvx512() && bytes_ <= 4 && isSparse(first)) {
      parts.push_back(loadByInserts(pointers, first));
      continue;
    }
    const bool broadcasts = distinctAddresses(first) <= windowsOver(placesOf(first, registerLanes_)).size() + 1;
    parts.push_back(broadcasts ? loadByBroadcasts(pointers, first, word) : loadByWindows(pointers, first, word));
  }
  return b_.join(parts);
}

Values ShapedAccess::load(const Pointers& pointers) {
  if (loadsByRows()) return loadByRows(pointers);
  Values words;
  for (unsigned word = 0; word < (bytes_ + 3) / 4; ++word) words.push_back(loadWord(pointers, word));
  return words;
}

Values ShapedAccess::loadRowOnce(const Pointers& pointers) {
  const unsigned count = bytes_ / 4;
  Values registers;
  for (unsigned byte = 0; byte < bytes_ * b_.waveSize; byte += b_.registerBytes) {
    registers.push_back(
        b_.CreateAlignedLoad(b_.vectorOf(registerLanes_, 32), b_.offset(pointers.at(0), byte), llvm::Align(1), true));
  }
  Values words;
  for (unsigned word = 0; word < count; ++word) {
    Values parts;
    for (unsigned first = 0; first < b_.waveSize; first += registerLanes_) {
      std::vector<Pick> picks;
      for (unsigned lane = first; lane < first + registerLanes_; ++lane) {
        const unsigned position = lane * count + word;
        picks.emplace_back(registers[position / registerLanes_], position % registerLanes_);
      }
      parts.push_back(assemble(picks));
    }
    words.push_back(b_.join(parts));
  }
  return words;
}

bool ShapedAccess::storesBetterThanScatter(bool masked) const {
  const std::map<Place, Source> places = placesOf(0, b_.waveSize);
  const size_t windows = windowsOver(places).size();
  // Where lanes share a place, the mask decides whose data lands there.
  if (masked && places.size() != std::popcount(lanes_) * bytes_ / unit_) return false;
  // AVX2 masks only whole words.
  if (unit_ < 4 && !b_.hasAvx512() && !blends_ &&
      (masked || places.size() * unit_ != windows * windowBytes(places.begin()->first.first)))
    return false;
  return windows <= b_.waveSize / 2 || bytes_ < 4;
}

bool ShapedAccess::isWorthSparingMasks() const { return !b_.hasAvx512() && !blends_ && storesBetterThanScatter(false); }

void ShapedAccess::store(const Pointers& pointers, const Values& data, Value* mask) {
  std::vector<Values> registers;
  for (Value* word : data) registers.push_back(b_.split(word));
  const std::map<Place, Source> places = placesOf(0, b_.waveSize);
  if (mask != nullptr && b_.usesPackets() && unit_ < 4) mask = b_.CreateAShr(mask, 31);
  const Values maskRegisters = mask != nullptr ? b_.split(b_.CreateSExt(mask, b_.vectorOf(b_.waveSize, 32))) : Values();
  for (const Place& start : windowsOver(places)) {
    const unsigned count = windowBytes(start.first) / unit_;
    std::vector<Pick> picks(count);
    std::vector<Pick> maskPicks(count);
    std::vector<int> laneOf(count, 0);
    bool inOrder = !b_.usesPackets();
    for (unsigned index = 0; index < count; ++index) {
      const auto found = places.find({start.first, start.second + index * unit_});
      inOrder &= found != places.end() && (index == 0 || static_cast<int>(found->second.lane) == laneOf[index - 1] + 1);
      if (found == places.end()) continue;
      const auto [lane, byte] = found->second;
      const int unit = static_cast<int>((lane % registerLanes_ * 4 + byte % 4) / unit_);
      picks[index] = {registers[byte / 4][lane / registerLanes_], unit};
      if (mask != nullptr) maskPicks[index] = {maskRegisters[lane / registerLanes_], unit};
      laneOf[index] = static_cast<int>(lane);
    }
    std::vector<int> narrowed(count);
    std::iota(narrowed.begin(), narrowed.end(), 0);
    Value* written = b_.constantVector(count, 1, [&](unsigned index) { return picks[index].first != nullptr; });
    if (mask != nullptr) {
      Value* active = inOrder ? b_.CreateShuffleVector(mask, laneOf)
                              : b_.CreateIsNeg(b_.CreateShuffleVector(assemble(maskPicks), narrowed));
      written = b_.CreateSelect(written, active, written);
    }
    Value* value = b_.CreateShuffleVector(assemble(picks), narrowed);
    Value* pointer = b_.offset(pointers.at(start.first), start.second);
    if (const auto* constant = llvm::dyn_cast<llvm::Constant>(written);
        constant != nullptr && constant->isAllOnesValue()) {
      b_.CreateAlignedStore(value, pointer, llvm::Align(1));
    } else if (blends_) {
      b_.CreateAlignedStore(b_.CreateSelect(written, value, b_.loadUnaligned(value->getType(), pointer)), pointer,
                            llvm::Align(1));
    } else {
      b_.CreateMaskedStore(value, pointer, llvm::Align(1), written);
    }
  }
}

}  // namespace gfxrun::translator
