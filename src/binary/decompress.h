#pragma once

#include <vector>

#include "binary/bytes.h"

namespace gfxrun::binary {

enum class Compression : uint16_t { Zlib = 0, Zstd = 1 };

/// Decompresses the start of a stream, stopping at its end or after `limit` bytes. Memory grows with what the stream
/// really yields, not with `limit`. Throws Error on damage.
std::vector<std::byte> decompress(Compression method, Bytes input, uint64_t limit);

/// How much of `input` its first stream takes up.
uint64_t compressedSizeOf(Compression method, Bytes input);

}  // namespace gfxrun::binary
