#include <gtest/gtest.h>

#include <cstring>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "device/managed_memory.h"
#include "device/memory.h"
#include "device/status.h"
#include "device/topology.h"
#include "device/virtual_memory.h"
#include "engine/faults.h"

namespace gfxrun::device {
namespace {

constexpr uint64_t kGiB = uint64_t{1} << 30;
using Variables = std::map<std::string, std::string>;
using Names = std::vector<std::string>;

std::vector<std::unique_ptr<Agent>> discover(const Variables& variables) {
  return discoverAgents(
      [&](const char* name) { return variables.contains(name) ? variables.at(name).c_str() : nullptr; });
}

Names isasOf(const std::string& gpus, Variables variables = {}) {
  variables["GFXRUN_GPUS"] = gpus;
  Names names;
  for (const auto& agent : discover(variables)) {
    if (agent->isGpu()) names.push_back(agent->isa().toString());
  }
  return names;
}

TEST(AddressSpace, PutsCodeAboveLaterData) {
  AddressSpace space;
  const uint64_t code = std::min(space.allocateForCode(kPageSize), space.allocateForCode(kGiB / 4));
  EXPECT_LT(space.allocate(kPageSize), code);
  EXPECT_LT(space.allocate(kGiB / 2), code);
}

TEST(Faults, AreNoOverrunsWhenAccessCameTooLate) {
  constexpr uint64_t kBase = 0x200000;
  engine::MemoryMap map;
  map.add({kBase, 2048, kBase, 4096, engine::RegionKind::Device, 0b10, 0b10});
  const engine::WaveFault fault{.address = kBase, .bytes = 4, .gpu = 0};
  EXPECT_NE(causeOf(fault, map).find("GPU 0 was not given access"), std::string::npos);
  map.allow(kBase, 0b11, 0b11);
  EXPECT_NE(causeOf(fault, map).find("GPU 0 was given access only afterwards"), std::string::npos);
}

TEST(Topology, VisibleDevicesPickAndOrderByIndex) {
  const auto visible = [](const char* list) {
    return isasOf("gfx1030;gfx1100;gfx1201", {{"ROCR_VISIBLE_DEVICES", list}});
  };
  EXPECT_EQ(visible("2, 0"), (Names{"gfx1201", "gfx1030"}));
  EXPECT_EQ(visible(""), Names{});
  EXPECT_EQ(visible("-1"), Names{});
  EXPECT_EQ(visible("1,7,0"), Names{"gfx1100"});
  EXPECT_EQ(visible("1,1,0"), Names{"gfx1100"});
  EXPECT_EQ(visible("0,x,1"), Names{"gfx1030"});
}

TEST(Topology, VisibleDevicesTakeAnUnambiguousUuid) {
  const std::string gpus = "gfx1030;gfx1100";
  const std::string uuid = discover({{"GFXRUN_GPUS", gpus}})[2]->uuid();
  EXPECT_EQ(uuid.size(), 20U);
  EXPECT_EQ(isasOf(gpus, {{"ROCR_VISIBLE_DEVICES", uuid + ",0"}}), (Names{"gfx1100", "gfx1030"}));
  EXPECT_EQ(isasOf(gpus, {{"ROCR_VISIBLE_DEVICES", uuid.substr(0, 8)}}), Names{"gfx1100"});
  EXPECT_EQ(isasOf(gpus, {{"ROCR_VISIBLE_DEVICES", uuid.substr(0, 5)}}), Names{});
}

TEST(Topology, OverrideChangesTheClaimButNotTheChip) {
  const auto agents = discover({{"GFXRUN_GPUS", "v520"}, {"HSA_OVERRIDE_GFX_VERSION", "10.3.0"}});
  EXPECT_EQ(agents[1]->isa().toString(), "gfx1030");
  EXPECT_EQ(agents[1]->chip().name, "gfx1011");
}

TEST(Topology, OverrideOfOneNodeWins) {
  EXPECT_EQ(
      isasOf("gfx1032;gfx1101", {{"HSA_OVERRIDE_GFX_VERSION", "10.3.0"}, {"HSA_OVERRIDE_GFX_VERSION_2", "11.0.0"}}),
      (Names{"gfx1030", "gfx1100"}));
}

TEST(Topology, BadOverrides) {
  EXPECT_THROW(isasOf("gfx1030", {{"HSA_OVERRIDE_GFX_VERSION", "gfx1030"}}), Error);
  EXPECT_EQ(isasOf("gfx1030", {{"HSA_OVERRIDE_GFX_VERSION", "10.9.9"}}), Names{});
}

TEST(Topology, XnackNeedsEveryGpuToSupportIt) {
  EXPECT_EQ(isasOf("gfx90a"), Names{"gfx90a:sramecc+:xnack-"});
  EXPECT_EQ(isasOf("gfx90a", {{"HSA_XNACK", "1"}}), Names{"gfx90a:sramecc+:xnack+"});
  EXPECT_EQ(isasOf("gfx90a:xnack+", {{"HSA_XNACK", "0"}}), Names{"gfx90a:sramecc+:xnack-"});
  EXPECT_EQ(isasOf("gfx90a;gfx1030", {{"HSA_XNACK", "1"}}), (Names{"gfx90a:sramecc+:xnack-", "gfx1030"}));
}

class MemoryTest : public testing::Test {
 protected:
  std::vector<std::unique_ptr<Agent>> agents = discover({{"GFXRUN_GPUS", "mi300x"}});
  const Pool& host = agents[0]->pools()[0];
  const Pool& vram = agents[1]->pools()[0];
  AddressSpace space;
  engine::MemoryMap map;
  Memory memory{space, map};
};

TEST_F(MemoryTest, CapacityIsTheCardsAndComesBack) {
  const uint64_t most = memory.allocate(vram, 191 * kGiB);
  *pointerTo<char>(most + 191 * kGiB - 1) = 1;
  EXPECT_EQ(agents[1]->available(), kGiB);
  EXPECT_THROW(memory.allocate(vram, kGiB + 1), Refusal);
  EXPECT_THROW(memory.allocate(vram, UINT64_MAX), Refusal);
  memory.free(most);
  EXPECT_EQ(agents[1]->available(), 192 * kGiB);
  EXPECT_THROW(memory.free(most), Refusal);
}

TEST_F(MemoryTest, AllocationsHaveWritableSlackAndThenAGap) {
  const uint64_t base = memory.allocate(vram, 4001);
  memory.allocate(vram, 1);
  const auto region = map.find(base);
  ASSERT_TRUE(region);
  EXPECT_EQ(region->size, 4001U);
  EXPECT_GT(region->mappedSize, kPageSize);
  std::memset(pointerTo(region->mappedBase), 1, region->mappedSize);
  EXPECT_FALSE(map.find(base + region->mappedSize));
}

// More than the 65,530 mappings that Linux allows a process.
TEST_F(MemoryTest, ManyAllocationsFitAndFreedAddressesStayUnused) {
  std::set<uint64_t> seen;
  for (int round = 0; round < 2; ++round) {
    std::vector<uint64_t> blocks(70'000);
    for (uint64_t& block : blocks) ASSERT_TRUE(seen.insert(block = memory.allocate(vram, 8)).second);
    for (const uint64_t block : blocks) memory.free(block);
    EXPECT_FALSE(map.find(blocks.back()));
  }
}

TEST_F(MemoryTest, BadCopiesAreRefused) {
  const uint64_t good = memory.allocate(vram, 1 << 20);
  const uint64_t small = memory.allocate(vram, 16);
  const uint64_t freed = memory.allocate(vram, 16);
  memory.free(freed);
  EXPECT_THROW(memory.copy(small, good, 1 << 20), Refusal);
  EXPECT_THROW(memory.copy(good, freed, 16), Refusal);
  EXPECT_THROW(memory.copy(good, 0x1000, 16), Refusal);
  EXPECT_THROW(memory.copy(addressOf("read-only"), good, 4), Refusal);
  EXPECT_THROW(memory.lock(host, 0x1000, 16), Refusal);
}

TEST_F(MemoryTest, LocksOfOneAddressAreCounted) {
  const std::vector<char> buffer(64 << 10);
  const uint64_t base = addressOf(buffer.data());
  memory.lock(host, base, buffer.size());
  memory.lock(host, base, 16);
  memory.unlock(base);
  EXPECT_TRUE(map.find(base + buffer.size() - 1));
  memory.unlock(base);
  EXPECT_FALSE(map.find(base));
}

TEST_F(MemoryTest, VirtualMemoryShowsTheSamePagesTwiceAndKeepsThemWhileMapped) {
  constexpr uint64_t kSize = kHugePageSize;
  VirtualMemory virtualMemory(space, map);
  const uint64_t base = virtualMemory.reserve(2 * kSize, 0, 0, false);
  const uint64_t handle = virtualMemory.createHandle({&vram}, kSize);
  virtualMemory.map(base, kSize, 0, handle);
  EXPECT_THROW(virtualMemory.map(base, kSize, 0, handle), Refusal);
  virtualMemory.map(base + kSize, kSize, 0, handle);
  virtualMemory.releaseHandle(handle);
  EXPECT_FALSE(map.find(base));

  virtualMemory.setAccess(base, 2 * kSize, *agents[1], HSA_ACCESS_PERMISSION_RW);
  memory.copy(base + kSize - 2, addressOf("abcd"), 4);
  EXPECT_EQ(*pointerTo<char>(base), 'c');
  EXPECT_THROW(virtualMemory.unreserve(base, 2 * kSize), Refusal);
  EXPECT_EQ(agents[1]->available(), 192 * kGiB - kSize);

  virtualMemory.unmap(base, 2 * kSize);
  EXPECT_FALSE(map.find(base));
  EXPECT_EQ(agents[1]->available(), 192 * kGiB);
  virtualMemory.unreserve(base, 2 * kSize);
}

TEST_F(MemoryTest, ManagedAttributesAreKeptByPage) {
  ManagedMemory managed(map);
  const uint64_t base = space.allocate(4 * kPageSize);
  const ManagedMemory::Key key{1, 0};
  managed.share(base, 4 * kPageSize);
  managed.set(base, 4 * kPageSize, key, 7);
  managed.set(base + kPageSize, 1, key, 8);
  EXPECT_TRUE(map.find(base));
  EXPECT_EQ(managed.get(base + 2 * kPageSize, 2 * kPageSize, key, 0), 7U);
  EXPECT_EQ(managed.get(base + kPageSize, kPageSize, key, 0), 8U);
  EXPECT_EQ(managed.get(base, 4 * kPageSize, key, 0), std::nullopt);
  managed.forget(base, 4 * kPageSize);
  EXPECT_EQ(managed.get(base, 4 * kPageSize, key, 0), 0U);
  EXPECT_FALSE(map.find(base));
}

}  // namespace
}  // namespace gfxrun::device
