#pragma once

namespace gfxrun::cli {

/// Throws Error unless NVIDIA's driver is installed and has a card.
void requireCudaCard();

}  // namespace gfxrun::cli
