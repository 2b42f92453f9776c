#include "views/stages.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"

namespace conebeam {

std::vector<Option> stage_options() {
  using S = ScanOptions;
  constexpr Limit share{[](double x) { return x >= 0 && x < 1; }, "from 0 to below 1"};
  // clang-format off
  return {
  {{"Corrections", "outliers", "", "Mend stuck pixels, and bright specks in single views"}, &S::outliers},
  {{"Corrections", "scatter", "FRACTION", "Take off this share of the mean signal behind the object"}, &S::scatter, share},
  {{"Corrections", "rings", "", "Take out each pixel's steady error, which draws a ring"}, &S::rings},
  {{"Corrections", "beam-hardening", "C0,C1,...", "Turn each line integral p into C0 + C1 p + C2 p^2 + ..."}, &S::beam_hardening},
  {{"Corrections", "truncation", "", "Extend rows that end inside the object"}, &S::truncation},
  };
  // clang-format on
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
