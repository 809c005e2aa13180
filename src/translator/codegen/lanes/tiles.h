#pragma once

// A target's matrix unit deals a product's sums out to the threads in an order of its own. Moving them to AMD's order
// costs more than the product, so sums that flow from product to product stay as they are until something else looks.

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "translator/codegen/lanes/exchange.h"

namespace gfxrun::translator::lanes {

class Tiles {
 public:
  /// The words of one matrix of sums: the results of a product, or phis of one block.
  struct Group {
    ir::MatrixProduct product;
    std::vector<ir::Value> words;
  };

  Tiles(const ir::Function& function, const Target& target);

  /// Null for a value in AMD's order.
  [[nodiscard]] const Group* groupOf(ir::Value value) const;
  /// Whether these are one group's words, in order.
  [[nodiscard]] bool areTiled(std::span<const ir::Value> words) const;
  /// Whether order means nothing to them.
  [[nodiscard]] bool areAllEqual(std::span<const ir::Value> words) const;
  /// Whether a library call takes and gives its sums in the target's order.
  [[nodiscard]] bool keepsTiled(ir::Value call) const { return groups_.contains(call); }

 private:
  bool claim(const ir::MatrixProduct& product, std::vector<ir::Value> words);
  void claimPhis(const ir::MatrixProduct& product, std::vector<ir::Value> words);
  bool claimPhisAfterGroups(const ir::Block& block);

  const ir::Function& f_;
  std::map<ir::Value, std::shared_ptr<const Group>> groups_;
};

/// One word of the sums in AMD's order, from all of them in the target's.
llvm::Value* fromTiles(const ir::MatrixProduct& product, const WordsBySlot& tiled, unsigned word, unsigned slot,
                       Exchange& exchange);
WordsBySlot toTiles(const ir::MatrixProduct& product, const WordsBySlot& sums, Exchange& exchange);

}  // namespace gfxrun::translator::lanes
