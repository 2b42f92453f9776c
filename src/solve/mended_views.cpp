#include "solve/mended_views.hpp"

#include <cmath>

#include "device/device_group.hpp"
#include "solve/solver_kernels.hpp"
#include "support/host.hpp"
#include "views/line_integrals.hpp"

namespace conebeam {

MendedViews::MendedViews(const ArrayRef<const float>& given, const Scan& scan,
                         const FdkOptions& options)
    : array(given) {
  const Budgets budgets{.host = options.memory,
                        .device = options.device_memory,
                        .threads = options.threads,
                        .processes = options.processes,
                        .advice = "some line integrals are not finite, and are mended in a copy"};
  budgets.validate();
  const DeviceGroup device(given.place.on_host() ? "cpu" : given.place.device, {"projectors"});
  const Queues queues = device.queues(given.place);
  const auto [columns, rows] = scan.geometry.detector();
  const Size3 box{columns, rows, scan.geometry.view_count()};
  const float* y = given.values.data();
  double squares = 0;
  with_own_arena(thread_count(options.threads),
                 [&] { squares = queues.front()->for_each(box, kernels::Dot{y, y}); });
  if (std::isfinite(squares)) return;

  LineIntegralReader reader({scan, {}, nullptr}, {0, rows}, queues, budgets,
                            {.host = Index(given.values.size_bytes())});
  copy.resize(given.values.size());
  bad_pixels =
      reader.read(copy.data(), [&](double) { return !options.progress || options.progress(0); });
  array = ArrayRef<const float>(copy);
}

}  // namespace conebeam
