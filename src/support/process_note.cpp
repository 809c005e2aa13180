#include "support/process_note.h"

#include <link.h>
#include <unistd.h>

#include "support/files.h"
#include "support/text.h"

namespace gfxrun {
namespace {

namespace fs = std::filesystem;

// The file is a list of entries, each ended by a NUL: the program, the libraries, then NAME=value.
constexpr const char* kFileName = "last-process";

bool steersRocm(std::string_view entry) {
  return entry.starts_with("HSA_") || entry.starts_with("ROCBLAS_") || entry.starts_with("ROCR_VISIBLE_DEVICES=") ||
         entry.starts_with("HIP_VISIBLE_DEVICES=") || entry.starts_with("CUDA_VISIBLE_DEVICES=");
}

int addLibrary(dl_phdr_info* library, size_t /*size*/, void* entries) {
  if (std::string_view(library->dlpi_name).find('/') != std::string_view::npos) {
    std::error_code ignored;
    static_cast<std::string*>(entries)->append(fs::absolute(library->dlpi_name, ignored).native()).push_back('\0');
  }
  return 0;
}

}  // namespace

void writeProcessNote(const fs::path& folder) {
  std::error_code ignored;
  std::string entries = fs::read_symlink("/proc/self/exe", ignored).native() + '\0';
  ::dl_iterate_phdr(addLibrary, &entries);
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (steersRocm(*entry)) entries.append(*entry).push_back('\0');
  }
  writeFileAtomically(folder / kFileName, entries);
}

std::optional<ProcessNote> readProcessNote(const fs::path& folder) {
  if (std::error_code ignored; !fs::exists(folder / kFileName, ignored)) return std::nullopt;
  const std::string text = readFile(folder / kFileName);
  const auto entries = splitText(text, '\0');
  ProcessNote note{.program = entries.front()};
  for (const std::string_view entry : std::span(entries).subspan(1)) {
    if (entry.starts_with('/')) {
      note.libraries.emplace_back(entry);
    } else if (const size_t equals = entry.find('='); equals != std::string_view::npos) {
      note.variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
    }
  }
  return note;
}

}  // namespace gfxrun
