// What each pass is for. That they keep a kernel's meaning is tested by the random programs of tests/instructions.

#include "ir/passes/passes.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "ir/analysis/idle_lanes.h"
#include "ir/core/matrix.h"
#include "ir/core/variables.h"
#include "support/error.h"

namespace gfxrun::ir {
namespace {

/// An entry, a block that loops on itself, and an exit.
class Passes : public testing::Test {
 protected:
  Passes() {
    function.traits.waveSize = 32;
    function.blocks = {
        {.end = {.exit = Exit::Jump, .targets = {1}}}, {.end = {.exit = Exit::Branch, .targets = {1, 2}}}, {}};
    orderBlocks(function);
  }

  Expr wrap(Value value) { return {builder, value}; }
  Expr argument(unsigned index) { return wrap(function.leaf(Op::Kernarg, Type::B32, 4 * index)); }
  Expr lanes(unsigned dimension = 0) { return wrap(function.leaf(Op::LocalId, Type::B32, dimension)); }
  Expr allLanes() { return lanes().literal(Type::B1, 1); }

  Expr access(Op op, Expr mask, Expr address, Expr data = {}) {
    std::vector operands{mask.value(), address.value(), function.constant(Type::B64, 0),
                         function.constant(Type::B32, 0)};
    if (data) operands.push_back(data.value());
    return wrap(
        builder.emit(op, operands, MemoryAccess{.space = address.isWide() ? Space::Global : Space::Lds}.encode()));
  }
  Expr store(Expr mask, Expr data) { return access(Op::Store, mask, lanes(), data); }

  /// Gives `body` the variables' values, to change, and goes round while the condition that it returns holds.
  template <typename Body>
  void loop(std::vector<Expr> values, Body body, bool perLane = false) {
    std::vector<Variables::Declaration> declarations(values.size());
    std::ranges::transform(values, declarations.begin(), [&](Expr value) {
      return Variables::Declaration{.type = value.type(), .perLane = perLane};
    });
    Variables variables(function, declarations);
    const auto writeAll = [&] {
      for (unsigned n = 0; n < values.size(); ++n) variables.write(n, values[n].value());
    };
    variables.enter(0);
    writeAll();
    builder.setBlock(1);
    variables.enter(1);
    for (unsigned n = 0; n < values.size(); ++n) values[n] = wrap(variables.read(n));
    const Expr again = body(values);
    function.blocks[1].end.condition = again.value();
    writeAll();
    variables.enter(2);
    variables.finish();
  }
  void noLoop() { function.blocks[1].end.condition = function.constant(Type::B1, 0); }

  int count(Op op) {
    verify(function);
    int found = 0;
    for (const Block& block : function.blocks) {
      for (const auto* list : {&block.phis, &block.body}) {
        found += std::ranges::count(*list, op, [&](Value value) { return function[value].op; });
      }
    }
    return found;
  }
  const Inst& onlyPhi() {
    EXPECT_EQ(count(Op::Phi), 1) << print(function);
    return function[function.blocks.at(1).phis.at(0)];
  }

  Function function;
  Builder builder{function};
};

TEST_F(Passes, TheBuilderFoldsAndShares) {
  EXPECT_TRUE((argument(0).like(6) * 7).isConstant(42));
  EXPECT_TRUE((lanes() + argument(0)).is(argument(0) + lanes()));
  EXPECT_TRUE(high(pack(lanes(), argument(1))).is(argument(1)));
  EXPECT_TRUE(((lanes() & 0xff) >> 8).isConstant(0));
}

TEST_F(Passes, TheHalvesOfALongChainOfChoicesJoinInLinearTime) {
  Expr lowHalf = lanes();
  Expr highHalf = lanes(1);
  for (unsigned step = 0; step < 100; ++step) {
    const Expr smaller = ltU(lanes(), argument(3 * step));
    const Expr valid = ltU(lanes(1), argument(3 * step));
    lowHalf = select(valid, select(smaller, argument(3 * step + 1), lowHalf), lowHalf);
    highHalf = select(valid, select(smaller, argument(3 * step + 2), highHalf), highHalf);
  }
  EXPECT_EQ(pack(lowHalf, highHalf).op(), Op::Select);
}

TEST_F(Passes, SimplifyFoldsBranchesAndDropsWhatIsUnused) {
  noLoop();
  store(allLanes(), lanes() + argument(0));
  fmul(lanes(), argument(1));
  simplify(function);
  EXPECT_EQ(function.blocks.size(), 1);
  EXPECT_EQ(count(Op::FMul), 0);
  EXPECT_EQ(count(Op::Add), 1);
}

TEST_F(Passes, InferUniformityFindsACounterInAVectorRegister) {
  loop({argument(0)}, [&](auto& v) { return anyLane(ltU(v[0] = v[0] + 1, lanes())); }, true);
  inferUniformity(function);
  EXPECT_FALSE(onlyPhi().perLane);
}

TEST_F(Passes, InferUniformityKeepsWhatLanesReachOnTheBackEdge) {
  loop({argument(0)}, [&](auto& v) { return anyLane(ltU(v[0] = v[0] + lanes(), 100)); }, true);
  inferUniformity(function);
  EXPECT_TRUE(onlyPhi().perLane);
}

TEST_F(Passes, JoinWidePhisRejoinsAPointer) {
  loop({argument(0), argument(1)}, [&](auto& v) {
    const Expr next = pack(v[0], v[1]) + 4;
    access(Op::Store, allLanes(), next, lanes());
    v = {low(next), high(next)};
    return ltU(next, 4096);
  });
  EXPECT_TRUE(joinWidePhis(function));
  simplify(function);
  EXPECT_EQ(onlyPhi().type, Type::B64);
}

TEST_F(Passes, JoinWidePhisLeavesAUniformHalfUniform) {
  loop({lanes(), argument(1)}, [&](auto& v) {
    access(Op::Store, allLanes(), pack(v[0], v[1]), apply(Op::ReadLane, lanes(), v[1]));
    v = {v[0] + 4, v[1] + 1};
    return ltU(v[1], 64);
  });
  inferUniformity(function);
  EXPECT_FALSE(joinWidePhis(function));
  simplify(function);
  EXPECT_EQ(count(Op::Phi), 2);
}

TEST_F(Passes, ConvertMaskPhisKeepsAMaskInLanes) {
  loop({ballot(ltU(lanes(), argument(0)))}, [&](auto& v) {
    const Expr mask = toMask(v[0]) ^ ltU(lanes(), argument(1));
    v[0] = ballot(mask);
    return anyLane(mask);
  });
  EXPECT_TRUE(convertMaskPhis(function));
  simplify(function);
  EXPECT_EQ(onlyPhi().type, Type::B1);
  EXPECT_EQ(count(Op::ToMask), 0);
}

TEST_F(Passes, SimplifyMasksSeesBothArmsRejoin) {
  noLoop();
  const Expr exec = ltU(lanes(), argument(0));
  const Expr taken = andExec(exec, ltU(lanes(1), argument(1)));
  store(taken, selectByExec(taken, lanes(1), lanes(2)));
  const Expr stored = store((exec ^ taken) | taken, selectByExec(exec, lanes(2), lanes(1)));
  simplifyMasks(function);
  EXPECT_TRUE(stored[kMask].is(exec)) << print(function);
}

TEST_F(Passes, DropInactiveLanesKeepsOnlyTheMergesThatAreSeen) {
  noLoop();
  const Expr exec = ltU(lanes(), argument(0));
  const Expr merged = selectByExec(exec, lanes(1), lanes(2));
  const Expr inside = store(andExec(exec, ltU(lanes(1), argument(1))), merged);
  const Expr outside = store(allLanes(), merged);
  dropInactiveLanes(function);
  EXPECT_TRUE(inside[kData].is(lanes(1))) << print(function);
  EXPECT_TRUE(outside[kData].is(merged));
}

TEST_F(Passes, DropInactiveLanesKnowsThatASkippedArmHadNoLane) {
  // Both arms of a divergent `if` give a register the same scalar, and a branch skips the second arm.
  function.blocks = {
      {.end = {.exit = Exit::Branch, .targets = {2, 1}}}, {.end = {.exit = Exit::Jump, .targets = {2}}}, {}};
  orderBlocks(function);
  const Expr taken = ltU(lanes(), argument(0));
  const Expr afterFirst = selectByExec(taken, argument(1), lanes(1));
  const Expr others = ~taken;
  function.blocks[0].end.condition = eq(ballot(others), 0).value();
  builder.setBlock(1);
  const Expr afterSecond = selectByExec(others, argument(1), afterFirst);
  const Value merged = function.createPhi(2, Type::B32, true);
  function.operands(merged)[function.blocks[2].predecessorIndex(0)] = afterFirst.value();
  function.operands(merged)[function.blocks[2].predecessorIndex(1)] = afterSecond.value();
  builder.setBlock(2);
  const Expr stored = store(allLanes(), wrap(merged));
  dropInactiveLanes(function);
  simplify(function);
  EXPECT_TRUE(stored[kData].is(argument(1))) << print(function);
}

TEST_F(Passes, ChainMatrixProductsStopsAtASumThatIsSeen) {
  noLoop();
  constexpr MatrixProduct kShape{.depth = 4, .layout = MatrixLayout::Banded};
  std::vector<Expr> sums(kShape.sumWords(32), lanes());
  Expr product;
  for (unsigned step = 0; step < 3; ++step) {
    std::vector operands{argument(step).value(), argument(10 + step).value()};
    for (const Expr sum : sums) operands.push_back(sum.value());
    product = wrap(builder.emit(Op::Library, operands, kShape.call(32).encode()));
    for (unsigned word = 0; word < sums.size(); ++word) sums[word] = extract(product, word);
    if (step != 1) store(allLanes(), sums[3]);
  }
  chainMatrixProducts(function);
  EXPECT_EQ(count(Op::Library), 2);
  EXPECT_EQ(MatrixProduct::of(LibraryCall::decode(product.inst().imm)).depth, 8);
  for (unsigned n = 0; n < 4; ++n) EXPECT_TRUE(product[n].is(argument(1 + n % 2 + n / 2 * 10))) << n;
}

TEST_F(Passes, ExpandCompositesSparesWhatIsNative) {
  noLoop();
  store(allLanes(), apply(Op::Exp2, apply(Op::Reciprocal, lanes())));
  expandComposites(function, [](Expr e) { return e.op() == Op::Exp2; });
  EXPECT_EQ(count(Op::Exp2), 1);
  EXPECT_EQ(count(Op::Reciprocal), 0);
  EXPECT_EQ(count(Op::FDiv), 1);
}

TEST_F(Passes, CanonicalizeNansWaitsUntilALoopsSumIsStored) {
  Expr sum;
  loop({lanes().real(0), argument(0)}, [&](auto& v) {
    sum = v[0] = fma(lanes(), lanes(1), v[0]);
    return ltU(v[1] = v[1] + 1, 64);
  });
  builder.setBlock(2);
  store(allLanes(), sum);
  store(allLanes(), lanes(1));
  inferUniformity(function);
  canonicalizeNans(function);
  EXPECT_EQ(count(Op::FUnordered), 1);
  EXPECT_EQ(function[function.blocks[2].body.front()].op, Op::FUnordered) << print(function);
}

TEST_F(Passes, CanonicalizeNansKeepsThoseThatAreOnlyMoved) {
  noLoop();
  const Expr chosen = select(ltU(lanes(), argument(0)), fadd(lanes(), lanes(1)), lanes(2));
  const Expr stored = store(allLanes(), chosen);
  canonicalizeNans(function);
  EXPECT_TRUE(stored[kData].is(chosen));
  EXPECT_TRUE(chosen[1][1].isConstant(0x7fc00000)) << print(function);
  EXPECT_TRUE(chosen[2].is(lanes(2)));
}

TEST_F(Passes, PlaceYieldsFindsASpinLoop) {
  loop({}, [&](auto&) { return anyLane(eq(extract(access(Op::Load, allLanes(), lanes()), 0), 0)); });
  placeYields(function);
  EXPECT_EQ(count(Op::Service), 1);
}

TEST_F(Passes, PlaceYieldsLeavesACountedLoop) {
  loop({argument(0)}, [&](auto& v) {
    store(allLanes(), extract(access(Op::Load, allLanes(), lanes() + v[0]), 0));
    return ltU(v[0] = v[0] + 4, 64);
  });
  placeYields(function);
  EXPECT_EQ(count(Op::Service), 0);
}

TEST_F(Passes, PlaceCatchUpsSparesWhatIsGuardedApartOrAHotIdiom) {
  const auto barrier = [&] {
    builder.emit(Op::Service, std::array{function.constant(Type::B64, 0)}, static_cast<uint64_t>(Service::Barrier));
  };
  const Expr leader = eq(lanes(), 0);
  noLoop();
  access(Op::Load, allLanes(), lanes(1));
  barrier();
  const auto load = [&](Expr address) { return extract(access(Op::Load, allLanes(), address), 0); };
  store(allLanes(), load(lanes()) + load(lanes(1)));
  access(Op::Store, allLanes(), lanes(2), load(zext(lanes())));
  barrier();
  access(Op::Store, allLanes(), (lanes() & 0xfc) + 256, load(lanes() & 0xfc));
  barrier();
  access(Op::Store, leader, argument(0), extract(access(Op::Load, leader, argument(1)), 0));
  placeCatchUps(function);
  EXPECT_EQ(count(Op::Service), 3);
  access(Op::Store, allLanes(), lanes() + 4, argument(2));
  placeCatchUps(function);
  EXPECT_EQ(count(Op::Service), 4);
}

TEST_F(Passes, OrderFloatSumsLeavesSumsThatLieInTheMainLoop) {
  loop({argument(0)}, [&](std::vector<Expr>& values) {
    const Expr address = zext(lanes());
    const Expr term = wrap(builder.emit(Op::Extract, std::array{access(Op::Load, allLanes(), address).value()}));
    function[access(Op::Atomic, allLanes(), address, term).value()].imm =
        MemoryAccess{.atomic = AtomicOp::FAdd}.encode();
    values[0] = values[0] - 1;
    return ~eq(values[0], 0);
  });
  orderFloatSums(function);
  EXPECT_EQ(count(Op::Atomic), 1);
  EXPECT_EQ(count(Op::Service), 0);
}

TEST_F(Passes, CompactFillsInTraitsAndSurvivesSerialisation) {
  noLoop();
  store(allLanes(), argument(5));
  compact(function);
  EXPECT_EQ(function.traits.kernargBytes, 24);
  EXPECT_TRUE(function.traits.usesLocalIds);
  const std::string bytes = serialize(function);
  EXPECT_EQ(print(deserialize(bytes)), print(function));
  EXPECT_THROW(deserialize(std::string_view(bytes).substr(0, bytes.size() / 2)), Error);
}

TEST_F(Passes, VerifyRefusesABranchOnLanes) {
  function.blocks[1].end.condition = ltU(lanes(), argument(0)).value();
  EXPECT_THROW(verify(function), Error);
}

TEST_F(Passes, VerifyRefusesAShapeThatBreaksItsPromises) {
  const Expr stored = access(Op::Store, allLanes(), lanes() << 2, argument(0));
  noLoop();
  specialize(function, {.groupSize = {64, 1, 1}});
  simplify(function);
  findLaneShapes(function);
  verify(function);
  ASSERT_EQ(stored.inst().shape, 0);
  const auto refuses = [&](auto damage) {
    Function copy = function;
    damage(copy);
    EXPECT_THROW(verify(copy), Error);
  };
  refuses([](Function& copy) { copy.shapes[0].leader[5] = 5; });
  refuses([](Function& copy) { copy.shapes[0].distance[5] = Shape::kFarthestInLds; });
  refuses([&](Function& copy) { copy[stored.value()].shape = kNoShape; });
  refuses([&](Function& copy) {
    const Value never = copy.constant(Type::B1, 0);
    copy.operands(stored.value())[kData + 1] = never;
  });
}

TEST_F(Passes, AKnownGroupSizeMakesRowsOfATileTwoClasses) {
  const Expr element = sext(lanes(1) * argument(2) + lanes(0));
  access(Op::Store, allLanes(), pack(argument(0), argument(1)) + (element << 2), argument(3));
  noLoop();
  specialize(function, {.groupSize = {16, 16, 1}});
  simplify(function);
  findLaneShapes(function);
  ASSERT_EQ(function.shapes.size(), 1);
  for (unsigned lane = 0; lane < 32; ++lane) {
    EXPECT_EQ(function.shapes[0].leader[lane], lane / 16 * 16);
    EXPECT_EQ(function.shapes[0].distance[lane], lane % 16 * 4);
  }
  EXPECT_EQ(count(Op::LtU), 2) << "each row's index may wrap";
}

TEST_F(Passes, RowsThatFallDifferentlyInEachWaveGiveNoShape) {
  access(Op::Store, allLanes(), lanes(1) * 400 + (lanes(0) << 2), argument(0));
  noLoop();
  specialize(function, {.groupSize = {24, 4, 1}});
  simplify(function);
  findLaneShapes(function);
  EXPECT_TRUE(function.shapes.empty());
}

TEST_F(Passes, NeighbouringWordsOfEachLanesRowAreLoadedTogether) {
  noLoop();
  const Expr row = lanes() * 132 + argument(0);
  const auto wordAt = [&](unsigned byte) { return extract(access(Op::Load, allLanes(), row + byte), 0); };
  const Expr later = wordAt(8);
  const Expr earlier = wordAt(4);
  store(allLanes(), later - earlier);
  store(allLanes(), wordAt(12));
  specialize(function, {.groupSize = {32, 1, 1}});
  simplify(function);
  findLaneShapes(function);
  joinLdsRows(function);
  EXPECT_EQ(count(Op::Load), 2) << "the last comes after a store";
  ASSERT_TRUE(later[0].is(earlier[0]));
  EXPECT_EQ(function.access(later[0].value()).offset, 4);
  EXPECT_EQ(earlier.inst().imm, 0);
  EXPECT_EQ(later.inst().imm, 1);
}

TEST_F(Passes, ALoopStepsOnlyTheScalarOfAnAddressThatHasAShape) {
  loop(
      {pack(argument(0), argument(1)) + sext(lanes() + argument(2))},
      [&](std::vector<Expr>& values) {
        access(Op::Store, allLanes(), values[0], argument(3));
        values[0] = values[0] + 256;
        return eq(argument(4), 0);
      },
      true);
  specialize(function, {.groupSize = {32, 1, 1}});
  simplify(function);
  findLaneShapes(function);
  const auto stepsLanes = [&] {
    verify(function);
    return std::ranges::any_of(function.blocks[1].phis, [&](Value phi) { return function[phi].perLane; });
  };
  ASSERT_TRUE(stepsLanes());
  dropIdleInductions(function);
  EXPECT_FALSE(stepsLanes());
}

class Spills : public Passes {
 protected:
  Spills() {
    noLoop();
    function.traits.fixedScratchSize = 16;
    inScratch(access(Op::Store, allLanes(), lanes().like(8), lanes(1)));
    builder.setBlock(2);
    stored = store(allLanes(), extract(inScratch(access(Op::Load, allLanes(), lanes().like(8))), 0));
  }

  Expr inScratch(Expr made) {
    function[made.value()].imm = MemoryAccess{.space = Space::Scratch}.encode();
    function[made.value()].perLane = true;
    return made;
  }

  Expr stored;
};

TEST_F(Spills, BecomeValuesAgain) {
  ASSERT_TRUE(promoteScratch(function));
  inferUniformity(function);
  EXPECT_EQ(count(Op::Load), 0);
  EXPECT_TRUE(stored[kData].is(lanes(1)));
}

TEST_F(Spills, StayWhereAnArrayMayOverrunThem) {
  inScratch(access(Op::Store, allLanes(), argument(0), lanes()));
  EXPECT_FALSE(promoteScratch(function));
}

TEST_F(Spills, StayWhereAStoreMustFault) {
  inScratch(access(Op::Store, allLanes(), lanes().like(16), lanes()));
  EXPECT_FALSE(promoteScratch(function));
}

/// Each lane counts up to its own limit, and the wave goes round until all have got there.
class IdleLanes : public Passes {
 protected:
  /// `step` gives the next count from the active lanes and the count.
  template <typename Step>
  bool maySkipTheLoop(Step step) {
    function.blocks[1].end.targets = {2, 1};
    Expr counted;
    loop(
        {allLanes(), lanes()},
        [&](std::vector<Expr>& values) {
          counted = values[1] = step(values[0], values[1]);
          values[0] = values[0] & ltU(counted, lanes(1));
          return eq(ballot(values[0]), 0);
        },
        true);
    builder.setBlock(2);
    store(allLanes(), counted);
    function.constant(Type::B1, 0);
    DemandedLanes demands(function);
    return findSkippableBlocks(function, demands, 1).has_value();
  }
};

TEST_F(IdleLanes, MaySkipALoopThatLeavesThemAlone) {
  EXPECT_TRUE(maySkipTheLoop([&](Expr active, Expr count) {
    store(active, count);
    return selectByExec(active, count + 1, count);
  }));
}

TEST_F(IdleLanes, MayNotSkipALoopThatChangesTheirValues) {
  EXPECT_FALSE(maySkipTheLoop([](Expr /*active*/, Expr count) { return count + 1; }));
}

TEST_F(IdleLanes, MayNotSkipALoopInWhichTheyStore) {
  EXPECT_FALSE(maySkipTheLoop([&](Expr active, Expr count) {
    store(allLanes(), count);
    return selectByExec(active, count + 1, count);
  }));
}

}  // namespace
}  // namespace gfxrun::ir
