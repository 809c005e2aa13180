#include "engine/cpu/schedule/dispatch.h"

namespace gfxrun::engine {

GroupLayout::GroupLayout(Dim3 groupSize, unsigned lanes) : size(groupSize), waveSize(lanes) {
  const uint32_t items = size[0] * size[1] * size[2];
  waves.resize((items + waveSize - 1) / waveSize);
  for (uint32_t item = 0; item < items; ++item) {
    abi::WaveItems& wave = waves[item / waveSize];
    wave.index = item / waveSize;
    const unsigned lane = item % waveSize;
    wave.liveLanes |= uint64_t{1} << lane;
    wave.localIds[0][lane] = item % size[0];
    wave.localIds[1][lane] = item / size[0] % size[1];
    wave.localIds[2][lane] = item / size[0] / size[1];
  }
}

Dispatch::Dispatch(const Launch& request, const Host& device) : launch(request), host(device) {
  for (unsigned dimension = 0; dimension < 3; ++dimension) {
    groupCounts[dimension] =
        (uint64_t{launch.gridSize[dimension]} + launch.groupSize[dimension] - 1) / launch.groupSize[dimension];
    groupCount *= groupCounts[dimension];
    groupsAreWhole &= launch.gridSize[dimension] % launch.groupSize[dimension] == 0;
  }
}

void Dispatch::shareAmong(unsigned mostThreads) {
  threads = std::clamp<uint64_t>(groupCount, 1, mostThreads);
  const Executable& code = *executable->load();
  supply.fill(groupCount, threads, !code.compiled || code.traits.waits || takesTurns || observed != nullptr);
}

void Dispatch::report(const WaveFault& first) {
  const std::lock_guard lock(mutex);
  if (!fault) fault = first;
  stopping = true;
}

}  // namespace gfxrun::engine
