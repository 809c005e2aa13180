#pragma once

#include "translator/codegen/cpu/vectors.h"

namespace gfxrun::translator {

/// An access whose lanes' addresses have nothing in common.
struct ScatteredAccess {
  llvm::Value* pointers;
  llvm::Value* active;
  llvm::Value* idle;  ///< Where inactive lanes may go: zeros for a load, a dump for a store.
  unsigned bytes;
  int64_t stride;             ///< The distance from each word to the next.
  Values stored;              ///< Empty for a load.
  llvm::Value* spare;         ///< Memory for the pointers.
  llvm::Value* prefetchStep;  ///< If set, a load that goes lane by lane also prefetches this far ahead.
};

/// Loads two to four words from each of a host register's lanes, and transposes them.
Values loadRows(VectorBuilder& b, const Values& pointers, unsigned words);

/// Gives the words that were loaded, which are zero in inactive lanes. A load of less than a word may read a whole one,
/// and only AVX2 stores less than a word.
Values emitScattered(VectorBuilder& b, const ScatteredAccess& access);

}  // namespace gfxrun::translator
