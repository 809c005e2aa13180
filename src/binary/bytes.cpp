#include "binary/bytes.h"

#include "support/error.h"
#include "support/files.h"

namespace gfxrun::binary {

Bytes slice(Bytes bytes, uint64_t offset, uint64_t size, std::string_view what) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    fail("truncated or damaged: {} needs {} bytes at offset {}, but there are only {}", what, size, offset,
         bytes.size());
  }
  return bytes.subspan(offset, size);
}

std::string_view stringAt(Bytes table, uint64_t offset, std::string_view what) {
  const std::string_view text = asText(table);
  const size_t end = text.find('\0', offset);
  if (end == std::string_view::npos) fail("damaged: {} lies outside its string table", what);
  return text.substr(offset, end - offset);
}

bool startsWith(Bytes bytes, std::string_view magic) { return asText(bytes).starts_with(magic); }

}  // namespace gfxrun::binary
