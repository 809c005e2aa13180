#pragma once

namespace gfxrun::engine {

/// These call the function in rax and give back every register as it was. See ir::WaveContext.
void callKeepingAvx2();
void callKeepingAvx512();

}  // namespace gfxrun::engine
