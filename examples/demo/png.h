#pragma once

#include <zlib.h>

#include <cstdint>
#include <fstream>
#include <string>

inline std::string bigEndian(uint32_t value) {
  return {char(value >> 24), char(value >> 16), char(value >> 8), char(value)};
}

inline std::string pngChunk(const std::string& type, const std::string& data) {
  const std::string body = type + data;
  return bigEndian(data.size()) + body + bigEndian(crc32(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
}

/// `pixels` has three bytes for each: red, green and blue.
inline bool writePng(const char* path, const void* pixels, int width, int height) {
  std::string rows;
  for (int y = 0; y < height; ++y) {
    rows += '\0';  // This row is not filtered.
    rows.append(static_cast<const char*>(pixels) + y * width * 3, width * 3);
  }
  uLongf size = compressBound(rows.size());
  std::string packed(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(rows.data()),
               rows.size()) != Z_OK) {
    return false;
  }
  packed.resize(size);

  const std::string eightBitRgb{8, 2, 0, 0, 0};
  std::ofstream file(path, std::ios::binary);
  file << "\x89PNG\r\n\x1a\n"
       << pngChunk("IHDR", bigEndian(width) + bigEndian(height) + eightBitRgb) << pngChunk("IDAT", packed)
       << pngChunk("IEND", "");
  return file.flush().good();
}
