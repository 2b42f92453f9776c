#include "views/stages.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "views/stage.hpp"

namespace conebeam {

namespace stages {
#define CONEBEAM_STAGE(name) extern const StageKind name;
#include "views/stage_list.def"
#undef CONEBEAM_STAGE
}  // namespace stages

std::span<const StageKind* const> stage_kinds() {
  static constexpr std::array kinds{
#define CONEBEAM_STAGE(name) &stages::name,
#include "views/stage_list.def"
#undef CONEBEAM_STAGE
  };
  return kinds;
}

std::vector<Option> stage_options() {
  std::vector<Option> options;
  for (const StageKind* kind : stage_kinds()) {
    options.insert(options.end(), kind->options.begin(), kind->options.end());
  }
  return options;
}

void check_stage_options(const OptionsByName& options) {
  const std::vector<Option> declared = stage_options();
  for (const auto& [name, value] : options) {
    const auto option =
        std::ranges::find(declared, name, [](const Option& o) { return o.info.name; });
    if (option == declared.end() || !std::holds_alternative<ByName>(option->field)) {
      throw InputError(fmt::format("by_name: '{}' is not a correction that is set by name", name));
    }
    if (!std::isfinite(value) || !option->limit.holds(value)) {
      throw InputError(fmt::format("--{}: must be {}, not {}", name, option->limit.wording, value));
    }
  }
}

}  // namespace conebeam
