#pragma once

#include <map>

#include "translator/codegen/cpu/vectors.h"

namespace gfxrun::translator {

/// Moves an access of a known Shape as whole host registers and constant shuffles, in place of a gather or a scatter.
class ShapedAccess {
 public:
  /// `lanes` are those that may be active.
  ShapedAccess(VectorBuilder& builder, const ir::Shape& shape, ir::MemoryAccess access, uint64_t lanes);

  /// The bytes that a class touches, relative to its first lane's address.
  struct Extent {
    int64_t first = INT64_MAX;
    int64_t end = INT64_MIN;
  };
  /// By each class's first lane. Loads may read any byte in them.
  [[nodiscard]] const std::map<unsigned, Extent>& extents() const { return extents_; }

  /// Of one class's lanes that may be active.
  [[nodiscard]] std::vector<int64_t> distancesIn(unsigned leader) const;

  /// Whether each lane's bytes follow those of the lane before.
  [[nodiscard]] bool isOneRow() const;

  using Pointers = std::map<unsigned, llvm::Value*>;

  /// `gatherIsInlined` says whether the other way would take as much code.
  [[nodiscard]] bool isWorthLoading(bool gatherIsInlined) const;
  /// Whether each lane loads all its words at once.
  [[nodiscard]] bool loadsByRows() const;
  Values load(const Pointers& pointers);
  llvm::Value* loadWord(const Pointers& pointers, unsigned word);
  /// Reads each byte of a shape that isOneRow() exactly once.
  Values loadRowOnce(const Pointers& pointers);
  /// `masked` says whether the active lanes are known only at run time.
  [[nodiscard]] bool storesBetterThanScatter(bool masked) const;
  /// Whether a masked store is so slow that it pays to test for a full mask, which most turn out to be.
  [[nodiscard]] bool isWorthSparingMasks() const;
  /// `mask` is null if all of `lanes` are active. Where packets are used, it is given as signs.
  void store(const Pointers& pointers, const Values& data, llvm::Value* mask);

 private:
  /// A byte of memory: a class, and a distance from its first lane.
  using Place = std::pair<unsigned, int64_t>;
  /// One unit of a register-sized value, which is null where none is wanted.
  using Pick = std::pair<llvm::Value*, int>;
  /// Which unit of which lane's data goes to each place.
  struct Source {
    unsigned lane;
    unsigned byte;
  };

  [[nodiscard]] bool isActive(unsigned lane) const { return (lanes_ >> lane & 1) != 0; }
  [[nodiscard]] Place placeOf(unsigned lane, unsigned byte) const {
    return {shape_.leader[lane], shape_.distance[lane] + byte};
  }
  [[nodiscard]] std::map<Place, Source> placesOf(unsigned firstLane, unsigned count) const;
  [[nodiscard]] std::vector<Place> windowsOver(const std::map<Place, Source>& places) const;
  [[nodiscard]] unsigned distinctAddresses(unsigned firstLane) const;
  [[nodiscard]] bool isSparse(unsigned firstLane) const;
  [[nodiscard]] unsigned windowBytes(unsigned leader) const;
  Values loadByRows(const Pointers& pointers);
  llvm::Value* assemble(const std::vector<Pick>& picks);
  llvm::Value* transposeInPairs(const std::vector<Pick>& even, const std::vector<Pick>& odd, unsigned wanted);
  llvm::Value* loadByInserts(const Pointers& pointers, unsigned firstLane);
  llvm::Value* loadByBroadcasts(const Pointers& pointers, unsigned firstLane, unsigned word);
  llvm::Value* loadByWindows(const Pointers& pointers, unsigned firstLane, unsigned word);

  VectorBuilder& b_;
  const ir::Shape& shape_;
  unsigned bytes_;
  /// AVX2's masked stores are slow, so what no other thread sees is read, blended and written back.
  bool blends_;
  uint64_t lanes_;
  unsigned unit_;           ///< The largest size, up to a word, that divides every distance and the access.
  unsigned registerLanes_;  ///< Of 32 bits.
  std::map<unsigned, Extent> extents_;
};

}  // namespace gfxrun::translator
