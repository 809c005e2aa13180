#pragma once

#include <functional>

#include "ir/core/expr.h"
#include "ir/core/function.h"
#include "ir/core/matrix.h"
#include "ir/pipeline/options.h"

// Every pass takes a function whose blocks are in order, and leaves it so. pipeline/pipeline.cpp has their order.

namespace gfxrun::ir {

/// Turns what a variant fixes into constants. Work-item ids become a scalar plus a constant for each lane.
void specialize(Function& function, const Variant& variant);

/// Tells each access how its lanes' addresses relate, so that it need not be a gather or a scatter.
void findLaneShapes(Function& function);
/// Spares loops the stepping of per-lane addresses that have shapes.
void dropIdleInductions(Function& function);
/// Joins the loads with which each lane reads neighbouring words of its own row in LDS.
void joinLdsRows(Function& function);

/// Emits each instruction again, in order, which folds it and merges it with its equals. `rewrite` may give another
/// value for an instruction, whose operands are by then up to date; instructions that it emits come in its place.
/// It gives an empty Expr to keep the instruction.
void rebuild(Function& function, const std::function<Expr(Expr)>& rewrite = {});

/// Folds instructions, phis and branches, merges blocks, and removes what nothing uses.
void simplify(Function& function);
void removeDeadCode(Function& function);

/// Finds which phis are uniform, assuming the best of each loop.
void inferUniformity(Function& function);

/// Replaces each phi that only one leaf can reach, through however many other phis.
void foldPhiCycles(Function& function);

/// Turns the words of scratch into values, if all its accesses are to constant places. Returns whether they are.
bool promoteScratch(Function& function);

/// Makes one phi of the two halves of a 64-bit value. Returns whether it found any.
bool joinWidePhis(Function& function);
/// Lets a mask cross blocks as a mask, not as the bits of a scalar register.
bool convertMaskPhis(Function& function);

/// Replaces a mask with an earlier one that is provably equal: after a divergent region EXEC is what it was before.
void simplifyMasks(Function& function);
/// Drops the merging of inactive lanes' old values wherever no one looks at those lanes.
void dropInactiveLanes(Function& function);

using ProductFilter = std::function<bool(const MatrixProduct&)>;
/// Makes one deeper matrix product of several that add to the same sums in turn, as long as it `isWanted`.
void chainMatrixProducts(Function& function, const ProductFilter& isWanted = {});

/// Replaces a NaN that arithmetic gave with the canonical one, wherever its bits can be seen.
void canonicalizeNans(Function& function);

/// Replaces the composite operations, but for those that `isNative` accepts.
void expandComposites(Function& function, const std::function<bool(Expr)>& isNative = {});

/// Adds a Service whose operand is zero.
void insertService(Function& function, Value before, Service service);

/// Makes groups that end by adding to shared floats do so in their order, so that every run gives the same bits.
void orderFloatSums(Function& function);

/// Keeps a group's waves abreast where they may share LDS with no barrier between, as they are on a card.
void placeCatchUps(Function& function);

/// The loads and atomics, in order, with which a loop may be waiting for another wave.
std::vector<Value> findWaits(const Function& function);
/// Adds a Yield to each such loop.
void placeYields(Function& function);
/// Finds the loops that do nothing but wait. Their Yields and Sleeps get a count of turns, and Inst::polls is set.
void markSpinLoops(Function& function);

/// Renumbers the instructions densely, in order, and fills in the function's traits.
void compact(Function& function);

}  // namespace gfxrun::ir
