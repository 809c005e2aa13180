#include "support/version.h"

namespace gfxrun {

std::string_view version() { return GFXRUN_VERSION; }

}  // namespace gfxrun
