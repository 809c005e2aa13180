#include "binary/kernel_metadata.h"

#include <array>
#include <nlohmann/json.hpp>
#include <vector>

#include "support/error.h"
#include "support/files.h"

namespace gfxrun::binary {
namespace {

using Json = nlohmann::json;

constexpr uint32_t kMetadataNoteType = 32;

constexpr auto kFields = std::to_array<std::pair<std::string_view, uint64_t KernelMetadata::*>>({
    {".vgpr_count", &KernelMetadata::vgprs},
    {".agpr_count", &KernelMetadata::agprs},
    {".sgpr_count", &KernelMetadata::sgprs},
    {".vgpr_spill_count", &KernelMetadata::spilledVgprs},
    {".sgpr_spill_count", &KernelMetadata::spilledSgprs},
    {".max_flat_workgroup_size", &KernelMetadata::maxGroupSize},
});

/// Picks fields out of `{"amdhsa.kernels": [{...}, ...]}` as they stream by. Unlike a parse into a tree, this can
/// refuse a file that nests deeply enough to overflow the stack.
class KernelCollector final : public Json::json_sax_t {
 public:
  explicit KernelCollector(MetadataByKernel& kernels) : kernels_(kernels) {}

  bool key(std::string& name) override {
    if (!keys_.empty()) keys_.back() = name;
    return true;
  }

  bool number_unsigned(uint64_t value) override {
    for (const auto& [name, field] : kFields) {
      if (inKernel() && keys_.back() == name) kernel_.*field = value;
    }
    return true;
  }

  bool string(std::string& value) override {
    if (inKernel() && keys_.back() == ".symbol") name_ = value.substr(0, value.rfind(".kd"));
    return true;
  }

  bool start_object(size_t /*size*/) override { return enter(); }
  bool start_array(size_t /*size*/) override { return enter(); }

  bool end_object() override {
    if (inKernel()) kernels_[std::exchange(name_, {})] = std::exchange(kernel_, {});
    return end_array();
  }

  bool end_array() override {
    keys_.pop_back();
    return true;
  }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(int64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool binary(Json::binary_t& /*value*/) override { return true; }
  bool parse_error(size_t /*offset*/, const std::string& /*token*/, const Json::exception& /*error*/) override {
    return false;
  }

 private:
  static constexpr size_t kKernelDepth = 3;
  static constexpr size_t kMaxDepth = 16;

  bool enter() {
    keys_.emplace_back();
    return keys_.size() <= kMaxDepth;
  }

  [[nodiscard]] bool inKernel() const { return keys_.size() == kKernelDepth && keys_.front() == "amdhsa.kernels"; }

  MetadataByKernel& kernels_;
  std::vector<std::string> keys_;  ///< The latest key of each open map or array.
  std::string name_;
  KernelMetadata kernel_;
};

}  // namespace

MetadataByKernel readKernelMetadata(const ElfFile& elf) {
  MetadataByKernel kernels;
  bool allRead = true;
  // Objects linked from many files, as Tensile's are, have a note for each.
  for (const Note& note : elf.notes()) {
    if (note.owner != "AMDGPU" || note.type != kMetadataNoteType) continue;
    KernelCollector collector(kernels);
    const std::string_view text = asText(note.contents);
    allRead &= Json::sax_parse(text.begin(), text.end(), &collector, Json::input_format_t::msgpack, /*strict=*/false);
  }
  // One of rocBLAS's notes has a number as a key, which this parser refuses. That kernel just has no metadata.
  if (!allRead && kernels.empty()) fail("damaged: the kernels' metadata is not valid MessagePack");
  return kernels;
}

}  // namespace gfxrun::binary
