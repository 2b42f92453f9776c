// Checks and times the classic kernels beside the library's: ladder [FILE.json]

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <iomanip>
#include <system_error>
#include <utility>

#include "conebeam/devices.hpp"
#include "conebeam/error.hpp"
#include "measure.hpp"

namespace conebeam::ladder {
namespace {

constexpr std::array<Size3, 3> sizes{{{128, 124, 120}, {256, 248, 240}, {512, 512, 512}}};

/// The largest RMS error in HU that counts as right. It is the library's own bound for fast
/// precision.
constexpr double allowed_hu = 0.25;

/// The single-core CPU run takes only this many lines of every slice. Taking fewer slices instead
/// would slow it down, since it vectorises along z.
constexpr Index cpu_lines = 16;

using Workloads = std::vector<Workload>;

/// A measurement for each size, which is absent where the kernel failed.
using Measurements = std::array<std::optional<Measurement>, sizes.size()>;

struct ResultRow {
  std::string name;
  Measurements measurements;
};

bool is_right(const std::optional<Measurement>& measurement) {
  return measurement && measurement->error_hu <= allowed_hu;
}

std::string name_of(Size3 size) { return fmt::to_string(fmt::join(size, " x ")); }

template <class Measure>
void measure_all(const char* name, const Workloads& workloads, Measurements& out,
                 const Measure& measure_one) {
  for (std::size_t k = 0; k < sizes.size(); ++k) {
    try {
      out[k] = measure_one(workloads[k]);
    } catch (const std::exception& error) {
      fmt::print(stderr, "{} at {}: {}\n", name, name_of(sizes[k]), error.what());
    }
  }
}

/// A fault in a kernel breaks CUDA for the rest of its process, so each rung runs in a child
/// process. The parent must not have used CUDA yet.
ResultRow measure_in_child(const Rung& rung, const Workloads& workloads) {
  void* shared = mmap(nullptr, sizeof(Measurements), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  Measurements& out = *new (shared) Measurements;
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child == 0) {
    measure_all(rung.name, workloads, out, [&](const Workload& w) { return measure(rung, w); });
    _exit(0);
  }
  if (int status = 0; waitpid(child, &status, 0) != child || status != 0) {
    fmt::print(stderr, "{}: its process died\n", rung.name);
  }
  ResultRow line{rung.name, out};
  munmap(shared, sizeof(Measurements));
  return line;
}

ResultRow measure_library(const char* name, const Workloads& workloads, const FdkOptions& options) {
  ResultRow line{name};
  measure_all(name, workloads, line.measurements, [&](const Workload& workload) {
    const Index height = workload.grid.size[1];
    const Index left_out = options.device == "cpu" ? (height - cpu_lines) / 2 : 0;
    return measure(options, workload, {left_out, height - left_out});
  });
  return line;
}

void print_heading() {
  fmt::print("{:<28}", "GUPS (RMSE in HU)");
  for (const Size3 size : sizes) fmt::print("{:>24}", name_of(size));
  fmt::print("\n");
}

void print(const ResultRow& line) {
  fmt::print("{:<28}", line.name);
  for (const auto& m : line.measurements) {
    fmt::print("{:>24}", m ? fmt::format("{}{:.1f} ({:.3f})", is_right(m) ? "" : "WRONG ", m->gups,
                                         m->error_hu)
                           : "FAILED");
  }
  fmt::print("\n");
  std::fflush(stdout);
}

/// A kernel that failed or was wrong has null in place of its figures.
void write_json(std::ostream& out, const std::vector<ResultRow>& lines) {
  out << "{\n  \"devices\": {";
  for (const char* comma = ""; const DeviceInfo& device : list_devices().devices) {
    out << std::exchange(comma, ", ") << std::quoted(device.name) << ": "
        << std::quoted(device.description);
  }
  out << "},\n  \"sizes\": [";
  for (const char* comma = ""; const Size3 size : sizes) {
    out << std::exchange(comma, ", ") << fmt::format("[{}]", fmt::join(size, ", "));
  }
  out << "],\n  \"kernels\": [";
  for (const char* comma = ""; const ResultRow& line : lines) {
    const auto list = [&](double Measurement::* figure) {
      std::vector<std::string> items;
      for (const auto& m : line.measurements) {
        items.push_back(is_right(m) ? fmt::format("{:.5g}", (*m).*figure) : "null");
      }
      return fmt::format("[{}]", fmt::join(items, ", "));
    };
    out << std::exchange(comma, ",") << "\n    {\"name\": " << std::quoted(line.name)
        << ", \"gups\": " << list(&Measurement::gups)
        << ", \"rmse_hu\": " << list(&Measurement::error_hu) << "}";
  }
  out << "\n  ]\n}\n";
}

/// Returns whether every kernel was right.
bool run(const char* json_path) {
  std::ofstream json;
  if (json_path != nullptr) json.open(json_path);
  if (!json) throw Error(fmt::format("{} cannot be written", json_path));
  const Workloads workloads(sizes.begin(), sizes.end());

  std::vector<ResultRow> lines;
  const auto add = [&](ResultRow line) { print(lines.emplace_back(std::move(line))); };
  print_heading();
  add(measure_library("conebeam, one CPU core", workloads, {.device = "cpu", .threads = 1}));
  for (const Rung& rung : rungs) add(measure_in_child(rung, workloads));
  add(measure_library("conebeam, exact", workloads,
                      {.precision = Precision::exact, .device = "cuda"}));
  add(measure_library("conebeam, fast", workloads, {.device = "cuda"}));

  if (json_path != nullptr) {
    write_json(json, lines);
    if (!json.flush()) throw Error(fmt::format("{} could not be written", json_path));
  }
  return std::ranges::all_of(lines, [](const ResultRow& line) {
    return std::ranges::all_of(line.measurements, is_right);
  });
}

}  // namespace
}  // namespace conebeam::ladder

int main(int argc, char** argv) {
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    std::fputs("usage: ladder [FILE.json]\n", stderr);
    return 2;
  }
  try {
    return conebeam::ladder::run(argc == 2 ? argv[1] : nullptr) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
