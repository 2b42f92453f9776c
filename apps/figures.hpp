#pragma once

#include <string_view>

#include "conebeam/benchmark.hpp"

namespace conebeam::cli {

/// One number that `bench` gives for a kind of workload.
struct Figure {
  WorkloadKind kind;
  double BenchmarkResult::* value;
  const char* key;           ///< In JSON.
  std::string_view heading;  ///< In the table.
  std::string_view format;
};

inline constexpr Figure figures[]{
    {WorkloadKind::fdk, &BenchmarkResult::gups, "gups", "GUPS", "{:.2f}"},
    {WorkloadKind::fdk, &BenchmarkResult::rmse_hu, "rmse_hu", "RMSE/HU", "{:.4f}"},
    {WorkloadKind::fdk, &BenchmarkResult::host_to_host_s, "host_to_host_s", "host to host/s",
     "{:.3f}"},
    {WorkloadKind::pair, &BenchmarkResult::forward_s, "forward_s", "forward/s", "{:.4f}"},
    {WorkloadKind::pair, &BenchmarkResult::forward_error, "forward_error", "error", "{:.1e}"},
    {WorkloadKind::pair, &BenchmarkResult::adjoint_s, "adjoint_s", "adjoint/s", "{:.4f}"},
    {WorkloadKind::pair, &BenchmarkResult::adjoint_error, "adjoint_error", "error", "{:.1e}"},
    {WorkloadKind::pair, &BenchmarkResult::dot_mismatch, "dot_mismatch", "mismatch", "{:.1e}"},
    {WorkloadKind::solver, &BenchmarkResult::seconds, "seconds", "solver/s", "{:.3f}"},
    {WorkloadKind::solver, &BenchmarkResult::rmse_hu, "rmse_hu", "RMSE/HU", "{:.2f}"},
    {WorkloadKind::solver, &BenchmarkResult::passes, "passes", "passes", "{:.0f}"},
    {WorkloadKind::solver, &BenchmarkResult::fdk_s, "fdk_s", "Hann FDK/s", "{:.3f}"},
    {WorkloadKind::solver, &BenchmarkResult::fdk_rmse_hu, "fdk_rmse_hu", "RMSE/HU", "{:.2f}"},
};

}  // namespace conebeam::cli
