// What ROCr refuses or reports. The statuses are those of its source, and the cards' figures those of ROCm's table of
// GPU specifications.

#include "hsa/fixture.h"
#include "hsa/newer_abi.h"

extern "C" {
hsa_status_t hsa_amd_queue_create(hsa_agent_t, gfxrun::hsa::QueueDescriptor*, uint32_t);
hsa_status_t hsa_amd_counted_queue_acquire(hsa_agent_t, hsa_queue_type_t, hsa_amd_queue_priority_t,
                                           void (*)(hsa_status_t, hsa_queue_t*, void*), void*, uint64_t, hsa_queue_t**);
hsa_status_t hsa_amd_counted_queue_release(hsa_queue_t*);
}

namespace gfxrun::engine {
namespace {

/// A machine with one card, for as long as this lives.
class OneCard {
 public:
  explicit OneCard(const char* card) {
    setenv("GFXRUN_GPUS", card, 1);
    EXPECT_EQ(hsa_init(), HSA_STATUS_SUCCESS);
    const auto keepLast = [](hsa_agent_t agent, void* last) {
      *static_cast<hsa_agent_t*>(last) = agent;
      return HSA_STATUS_SUCCESS;
    };
    hsa_iterate_agents(keepLast, &gpu);
  }
  ~OneCard() { hsa_shut_down(); }
  OneCard(const OneCard&) = delete;
  OneCard& operator=(const OneCard&) = delete;

  template <typename T>
  [[nodiscard]] T ask(int attribute) const {
    T value{};
    EXPECT_EQ(hsa_agent_get_info(gpu, static_cast<hsa_agent_info_t>(attribute), &value), HSA_STATUS_SUCCESS);
    return value;
  }

  hsa_agent_t gpu{};
};

hsa_status_t tryQueue(hsa_agent_t gpu, uint32_t packets, uint32_t scratch,
                      hsa_queue_type32_t type = HSA_QUEUE_TYPE_MULTI) {
  hsa_queue_t* queue = nullptr;
  return hsa_queue_create(gpu, packets, type, nullptr, nullptr, scratch, UINT32_MAX, &queue);
}

TEST(Cards, HaveTheirComputeDies) {
  for (const auto& [card, dies] : {std::pair{"mi300x", 8U}, {"mi300a", 6U}, {"mi355x", 8U}, {"mi210", 1U}})
    EXPECT_EQ(OneCard(card).ask<uint32_t>(hsa::kAgentXccCount), dies) << card;
}

TEST(Cards, HaveTheirSecondCache) {
  using Sizes = std::array<uint32_t, 4>;
  for (const auto& [card, mebibytes] : {std::pair{"rx7900xtx", 6U}, {"rx9070xt", 8U}, {"rx7600", 2U}, {"rx6700xt", 3U}})
    EXPECT_EQ(OneCard(card).ask<Sizes>(HSA_AGENT_INFO_CACHE_SIZE)[1], mebibytes << 20) << card;
}

TEST(Cards, HaveTheirWallClock) {
  for (const auto& [card, megahertz] : {std::pair{"mi50", 25U}, {"mi210", 25U}, {"mi300x", 100U}, {"rx6800", 100U}})
    EXPECT_EQ(OneCard(card).ask<uint64_t>(hsa::kAgentTimestampFrequency), megahertz * 1'000'000) << card;
}

TEST(Cards, OfTheFirstRdnaHaveNoCooperativeQueues) {
  for (const auto& [card, has] : {std::pair{"rx5700xt", false}, {"rx6800", true}}) {
    const OneCard machine(card);
    EXPECT_EQ(machine.ask<bool>(HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES), has);
    EXPECT_EQ(tryQueue(machine.gpu, 64, 0, HSA_QUEUE_TYPE_COOPERATIVE),
              has ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_QUEUE_CREATION);
  }
}

TEST_F(Hsa, RefusesQueuesOutsideTheLimits) {
  EXPECT_EQ(tryQueue(gpu, 4, 0), HSA_STATUS_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(tryQueue(gpu, 1 << 18, 0), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  EXPECT_EQ(tryQueue(gpu, 64, 1 << 20), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  EXPECT_EQ(tryQueue(gpu, 64, 262128), HSA_STATUS_SUCCESS);
  EXPECT_EQ(tryQueue(gpu, 64, UINT32_MAX), HSA_STATUS_SUCCESS);
}

TEST_F(Hsa, RefusesRectanglesThatACopyEngineCannotMove) {
  alignas(4) std::array<char, 256> bytes{};
  const auto tryCopy = [&](hsa_pitched_ptr_t to, hsa_dim3_t range, hsa_agent_t agent) {
    const hsa_pitched_ptr_t from{&bytes[128], 16, 64};
    const hsa_dim3_t origin{};
    return hsa_amd_memory_async_copy_rect(&to, &origin, &from, &origin, &range, agent, hsaHostToDevice, 0, nullptr,
                                          makeSignal(1));
  };
  EXPECT_EQ(tryCopy({bytes.data(), 8, 0}, {5, 3, 1}, gpu), HSA_STATUS_SUCCESS);
  EXPECT_EQ(tryCopy({bytes.data(), 8, 0}, {5, 3, 1}, cpu), HSA_STATUS_ERROR_INVALID_AGENT);
  for (const auto& [to, range] :
       std::initializer_list<std::pair<hsa_pitched_ptr_t, hsa_dim3_t>>{{{bytes.data(), 7, 0}, {5, 3, 1}},
                                                                       {{&bytes[1], 8, 0}, {5, 3, 1}},
                                                                       {{bytes.data(), 8, 0}, {9, 1, 1}},
                                                                       {{bytes.data(), 8, 16}, {5, 3, 1}},
                                                                       {{bytes.data(), 8, 0}, {5, 3, 2}}}) {
    EXPECT_EQ(tryCopy(to, range, gpu), HSA_STATUS_ERROR_INVALID_ARGUMENT) << to.pitch << " " << to.slice;
  }
}

// The kernel takes 256 registers. A gfx1030 has 1,024 in each of the four SIMDs that a group can use.
TEST_F(Hsa, KeepsAttributesOnlyForTheProcessesOwnPages) {
  constexpr size_t kBytes = 4096;
  hsa_amd_svm_attribute_pair_t pair{HSA_AMD_SVM_ATTRIB_READ_MOSTLY, 1};
  for (const hsa_agent_t owner : {gpu, cpu}) {
    void* memory = nullptr;
    const auto allocate = [](hsa_amd_memory_pool_t pool, void* result) {
      hsa_amd_memory_pool_allocate(pool, kBytes, 0, static_cast<void**>(result));
      return HSA_STATUS_INFO_BREAK;
    };
    hsa_amd_agent_iterate_memory_pools(owner, allocate, static_cast<void*>(&memory));
    EXPECT_EQ(hsa_amd_svm_attributes_set(memory, kBytes, &pair, 1), HSA_STATUS_ERROR);
    EXPECT_EQ(hsa_amd_svm_attributes_get(memory, kBytes, &pair, 1), HSA_STATUS_ERROR);
    EXPECT_EQ(hsa_amd_svm_attributes_get(memory, kBytes, nullptr, 0), HSA_STATUS_SUCCESS);
  }
  std::vector<char> own(kBytes);
  void* locked = nullptr;
  ASSERT_OK(hsa_amd_memory_lock(own.data(), kBytes, nullptr, 0, &locked));
  ASSERT_OK(hsa_amd_svm_attributes_set(own.data(), kBytes, &pair, 1));
  pair.value = 0;
  ASSERT_OK(hsa_amd_svm_attributes_get(own.data(), kBytes, &pair, 1));
  EXPECT_EQ(pair.value, 1U);
}

TEST_F(Hsa, AGroupMustFitInTheRegisters) {
  kernel = symbolInfo<uint64_t>(executable, gpu, "greedy.kd", HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT);
  std::atomic<int> error = 0;
  hsa_queue_t* queue = makeQueue(gpu, &error);
  EXPECT_TRUE(reachesZero(launch(queue, 512, 512)));
  EXPECT_EQ(error, 0);
  EXPECT_TRUE(reachesZero(launch(queue, 544, 544)));
  EXPECT_EQ(error, 45);  // HSA_STATUS_ERROR_OUT_OF_REGISTERS
}

TEST_F(Hsa, AWaveGetsLessThanEightMebibytesOfScratch) {
  for (const auto& [bytes, status] :
       {std::pair{262112U, HSA_STATUS_SUCCESS}, {262144U, HSA_STATUS_ERROR_OUT_OF_RESOURCES}}) {
    std::atomic<int> error = 0;
    const hsa_kernel_dispatch_packet_t packet{.workgroup_size_x = 1,
                                              .workgroup_size_y = 1,
                                              .workgroup_size_z = 1,
                                              .grid_size_x = 1,
                                              .grid_size_y = 1,
                                              .grid_size_z = 1,
                                              .private_segment_size = bytes,
                                              .kernel_object = kernel};
    EXPECT_TRUE(reachesZero(submit(makeQueue(gpu, &error), HSA_PACKET_TYPE_KERNEL_DISPATCH, packet)));
    EXPECT_EQ(error, status);
  }
}

TEST_F(Hsa, AMaskOnRdnaTakesWholePairs) {
  const auto tryMask = [](hsa_agent_t agent, uint32_t mask) {
    return hsa_amd_queue_cu_set_mask(makeQueue(agent), 32, &mask);
  };
  EXPECT_EQ(tryMask(gpu, 0b1), HSA_STATUS_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(tryMask(gpu, 0b110), HSA_STATUS_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(tryMask(gpu, 0b1100), HSA_STATUS_SUCCESS);
  EXPECT_EQ(tryMask(vega, 0b1), HSA_STATUS_SUCCESS);
}

TEST_F(Hsa, MakesEachQueueOfABatchThatItCan) {
  std::array<hsa::QueueDescriptor, 2> wanted{{{.version = 1, .ringBytes = 100}, {.version = 1, .ringBytes = 8192}}};
  EXPECT_EQ(hsa_amd_queue_create(gpu, wanted.data(), wanted.size()), HSA_STATUS_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(wanted[0].queue, nullptr);
  ASSERT_NE(wanted[1].queue, nullptr);
  EXPECT_EQ(wanted[1].queue->size, 128U);
  EXPECT_TRUE(reachesZero(launch(wanted[1].queue)));
}

TEST_F(Hsa, ACountedQueueRunsLaunches) {
  hsa_queue_t* queue = nullptr;
  ASSERT_OK(hsa_amd_counted_queue_acquire(gpu, HSA_QUEUE_TYPE_MULTI, HSA_AMD_QUEUE_PRIORITY_NORMAL, nullptr, nullptr, 0,
                                          &queue));
  EXPECT_TRUE(reachesZero(launch(queue)));
  ASSERT_OK(hsa_amd_counted_queue_release(queue));
}

}  // namespace
}  // namespace gfxrun::engine
